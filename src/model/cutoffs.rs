//! How few of a profile's counts make up a share of their sum. The compiler derives its hot and
//! cold thresholds from this.

/// Shares of the sum, in millionths.
pub const CUTOFFS: [u64; 16] = [
    10_000, 100_000, 200_000, 300_000, 400_000, 500_000, 600_000, 700_000, 800_000, 900_000,
    950_000, 990_000, 999_000, 999_900, 999_990, 999_999,
];

/// For each cutoff, take the highest counts until they have that share of the sum. This holds the
/// lowest of them, and their number.
pub type Reached = [(u64, u64); CUTOFFS.len()];

/// `counts` are in descending order. Equal counts are taken together.
pub fn reach_cutoffs(counts: &[u64], total: u64) -> Reached {
    CUTOFFS.map(reach_in_turn(counts, total))
}

/// Likewise, for any cutoffs, which must be asked for in ascending order.
pub fn reach_in_turn(counts: &[u64], total: u64) -> impl FnMut(u64) -> (u64, u64) {
    let mut groups = counts.chunk_by(|a, b| a == b);
    let mut sum = 0u64;
    let mut lowest = 0;
    let mut taken = 0;
    move |cutoff| {
        let wanted = (u128::from(total) * u128::from(cutoff) / 1_000_000) as u64;
        while sum < wanted
            && let Some(group) = groups.next()
        {
            lowest = group[0];
            taken += group.len() as u64;
            sum = sum.wrapping_add(lowest.wrapping_mul(group.len() as u64));
        }
        (lowest, taken)
    }
}
