//! How alike two profiles are, by the measures of `llvm-profdata overlap --sample`.
//!
//! A profile is a set of functions, each with amounts at its places. Only shares matter to the
//! similarity, so a profile and its multiple are alike.

use std::collections::BTreeMap;

/// The amount at each place, in the old profile and in the new.
pub type AmountsByPlace<K> = BTreeMap<K, [u64; 2]>;

/// What two profiles have of one function.
#[derive(Clone, Copy, Debug, Default)]
pub struct FunctionOverlap {
    /// The sum of its places, in the old profile and in the new.
    pub amounts: [f64; 2],
    /// How similarly the two profiles spread its amount over its places, from 0 to 1.
    alike: f64,
    /// The largest amount at one place in the new profile.
    pub max_new: u64,
    /// The sums of the lesser, and of the greater, of the two amounts at each place.
    lesser: f64,
    greater: f64,
}

fn share(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole } else { 0.0 }
}

/// To three decimals, as LLVM prints it.
pub fn percent(share: f64) -> f64 {
    (share * 100_000.0).round() / 1000.0
}

impl FunctionOverlap {
    /// `is_in_both` says whether both profiles list the function, if only with zeros.
    pub fn of<K>(places: &AmountsByPlace<K>, is_in_both: bool) -> Self {
        let pairs = || places.values().map(|pair| pair.map(|amount| amount as f64));
        let amounts = [0, 1].map(|side| pairs().map(|pair| pair[side]).sum());
        let [old_sum, new_sum] = amounts;
        let distance: f64 =
            pairs().map(|[old, new]| (share(old, old_sum) - share(new, new_sum)).abs()).sum();
        Self {
            amounts,
            alike: if is_in_both { 1.0 - distance / 2.0 } else { 0.0 },
            max_new: places.values().map(|[_, new]| *new).max().unwrap_or(0),
            lesser: pairs().map(|[old, new]| old.min(new)).sum(),
            greater: pairs().map(|[old, new]| old.max(new)).sum(),
        }
    }
}

/// All figures are from 0 to 1.
#[derive(Clone, Copy, Debug)]
pub struct Figures {
    /// Of the old profile, and of the new.
    pub shares: [f64; 2],
    pub similarity: f64,
    /// The part of the amounts that both profiles have, without scaling them to the same total.
    pub overlap: f64,
}

impl Figures {
    /// How much this function takes away from the similarity of the whole.
    pub fn loss(&self) -> f64 {
        (1.0 - self.similarity) * (self.shares[0] + self.shares[1]) / 2.0
    }
}

/// The figures of the whole, and those of each function.
pub fn compare(functions: &[FunctionOverlap]) -> (Figures, Vec<Figures>) {
    let totals: [f64; 2] = [0, 1].map(|side| functions.iter().map(|it| it.amounts[side]).sum());
    let of_function = |function: &FunctionOverlap| {
        let shares = [0, 1].map(|side| share(function.amounts[side], totals[side]));
        let similarity = function.alike * (1.0 - (shares[0] - shares[1]).abs());
        Figures { shares, similarity, overlap: share(function.lesser, function.greater) }
    };
    let each = Vec::from_iter(functions.iter().map(of_function));
    let sum = |part: fn(&FunctionOverlap) -> f64| functions.iter().map(part).sum();
    let whole = Figures {
        shares: totals.map(|total| share(total, total)),
        similarity: each.iter().map(|it| it.similarity * (it.shares[0] + it.shares[1]) / 2.0).sum(),
        overlap: share(sum(|it| it.lesser), sum(|it| it.greater)),
    };
    (whole, each)
}
