//! How many times a run, or one of its rows, counts in a sum.

/// 2^64, which a float holds exactly.
pub const PAST_U64: f64 = 18_446_744_073_709_551_616.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Weight {
    /// Sums with only whole weights are exact.
    Whole(u64),
    /// Positive, and not whole. A sum with such a weight is rounded once, at the end.
    Fraction(f64),
}

impl Weight {
    pub const ZERO: Self = Self::Whole(0);
    pub const ONE: Self = Self::Whole(1);

    /// Returns `None` unless the number is at least 0 and below 2^64.
    pub fn new(number: f64) -> Option<Self> {
        (0.0..PAST_U64).contains(&number).then(|| Self::saturating(number))
    }

    fn saturating(number: f64) -> Self {
        if number.fract() == 0.0 { Self::Whole(number as u64) } else { Self::Fraction(number) }
    }

    pub fn times(self, factor: u64) -> Self {
        match self {
            Self::Whole(weight) => Self::Whole(weight.saturating_mul(factor)),
            Self::Fraction(weight) => Self::saturating(weight * factor as f64),
        }
    }

    pub fn as_f64(self) -> f64 {
        match self {
            Self::Whole(weight) => weight as f64,
            Self::Fraction(weight) => weight,
        }
    }

    /// `count` times the weight, rounded.
    pub fn of(self, count: u64) -> u64 {
        let mut sum = WeightedSum::default();
        sum.add(count, self);
        sum.rounded()
    }

    /// The mean weight, or 1 if there are none. Equal weights give that weight without a rounding
    /// error.
    pub fn mean(weights: impl Iterator<Item = Self> + Clone) -> Self {
        let Some(first) = weights.clone().next() else { return Self::ONE };
        if weights.clone().all(|weight| weight == first) {
            return first;
        }
        let count = weights.clone().count();
        Self::saturating(weights.map(Self::as_f64).sum::<f64>() / count as f64)
    }
}

/// A sum of weighted counts, which is exact for as long as every weight is whole.
#[derive(Clone, Copy, Debug, Default)]
pub struct WeightedSum {
    pub whole: u64,
    /// The part that came with fractional weights.
    pub fraction: f64,
}

impl WeightedSum {
    pub fn add(&mut self, count: u64, weight: Weight) {
        match weight {
            Weight::Whole(times) => {
                self.whole = self.whole.saturating_add(count.saturating_mul(times));
            }
            Weight::Fraction(share) => self.fraction += count as f64 * share,
        }
    }

    pub fn exact(self) -> f64 {
        self.whole as f64 + self.fraction
    }

    pub fn rounded(self) -> u64 {
        self.whole.saturating_add(self.fraction.round() as u64)
    }
}
