//! Finds where a noisy series moves to another level. Neither a spike nor a slope is one.

use std::ops::Range;

/// A smaller step is not worth a mark, however steady the series.
const LEAST_STEP_SHARE: f64 = 0.01;
/// The share of the difference between two levels that must come at once.
const LEAST_ABRUPT_SHARE: f64 = 0.5;
/// Turns the median distance between neighbours into a standard deviation, if the noise is normal.
const DEVIATION_PER_DISTANCE: f64 = 1.048;

/// For each point at which a new level starts, the median of that level.
pub fn starts(amounts: &[i64]) -> Vec<Option<i64>> {
    let mut levels = vec![None; amounts.len()];
    if amounts.len() < 3 {
        return levels;
    }
    let distances = amounts.windows(2).map(|pair| (pair[1] - pair[0]).abs());
    let deviation = median(distances.collect()) as f64 * DEVIATION_PER_DISTANCE;
    // Few points give a poor idea of the noise, so they need a clearer step.
    let threshold = deviation * (4.5 + 30.0 / amounts.len() as f64);

    let mut smooth = Vec::from_iter(amounts.iter().map(|amount| *amount as f64));
    for (middle, three) in smooth[1..].iter_mut().zip(amounts.windows(3)) {
        *middle = median(three.to_vec()) as f64;
    }
    for pair in stretches(&smooth, threshold).windows(2) {
        let [before, after] = [&pair[0], &pair[1]].map(|it| median(amounts[it.clone()].to_vec()));
        let start = pair[1].start;
        // The stretches of a slope differ too, but no single change makes up the difference.
        let change = smooth[start] - smooth[start - 1];
        if change / (after - before) as f64 >= LEAST_ABRUPT_SHARE {
            levels[start] = Some(after);
        }
    }
    levels
}

/// Splits the series, in order, until no part has a clear step.
fn stretches(amounts: &[f64], threshold: f64) -> Vec<Range<usize>> {
    let mut stretches = Vec::new();
    let mut pending = Vec::from([Range { start: 0, end: amounts.len() }]);
    while let Some(range) = pending.pop() {
        match clearest_step(&amounts[range.clone()], threshold) {
            Some(offset) => {
                let step = range.start + offset;
                pending.extend([step..range.end, range.start..step]);
            }
            None => stretches.push(range),
        }
    }
    stretches
}

/// Where the means before and after differ the most for their certainty, if that is enough.
fn clearest_step(amounts: &[f64], threshold: f64) -> Option<usize> {
    let count = amounts.len() as f64;
    let total: f64 = amounts.iter().sum();
    let mut sum_before = 0.0;
    let mut clearest = None;
    let mut best_score = threshold;
    for (step, amount) in (1..amounts.len()).zip(amounts) {
        sum_before += amount;
        let before = step as f64;
        let mean_before = sum_before / before;
        let distance = ((total - sum_before) / (count - before) - mean_before).abs();
        let score = distance * (before * (count - before) / count).sqrt();
        if score > best_score && distance > mean_before * LEAST_STEP_SHARE {
            best_score = score;
            clearest = Some(step);
        }
    }
    clearest
}

/// The lower of two middle ones.
fn median(mut values: Vec<i64>) -> i64 {
    let middle = (values.len() - 1) / 2;
    *values.select_nth_unstable(middle).1
}

#[cfg(test)]
mod tests {
    use super::*;

    fn marked(amounts: &[i64]) -> Vec<usize> {
        starts(amounts).iter().enumerate().filter_map(|(at, level)| level.map(|_| at)).collect()
    }

    #[test]
    fn steps_are_marked_and_spikes_are_not() {
        assert_eq!(starts(&[100, 100, 100, 150, 150]), [None, None, None, Some(150), None]);
        assert_eq!(marked(&[100, 100, 900, 100, 100]), [0; 0]);
        assert_eq!(marked(&[100, 100, 100, 150, 150, 150, 100, 100]), [3, 6]);
        assert_eq!(marked(&[1000, 1000, 1000, 1001, 1001]), [0; 0]);
    }

    #[test]
    fn a_steady_leak_has_no_levels_and_does_not_hide_one() {
        for count in [4, 10, 30, 200] {
            let leak = |step| (0..count).map(move |at| 1000 + 100 * at + step * i64::from(at >= 7));
            assert_eq!(marked(&Vec::from_iter(leak(0))), [0; 0], "{count} points");
            let expected = Vec::from_iter((count > 7).then_some(7));
            assert_eq!(marked(&Vec::from_iter(leak(5000))), expected, "{count} points");
        }
    }

    #[test]
    fn noise_is_no_level_and_does_not_hide_one() {
        let mut random = fastrand::Rng::with_seed(5);
        let mut series = |step: i64| {
            let amount = |at| 10_000 + random.i64(-200..=200) + if at >= 12 { step } else { 0 };
            marked(&Vec::from_iter((0..20).map(amount)))
        };
        assert!((0..500).filter(|_| !series(0).is_empty()).count() <= 5);
        assert!((0..500).filter(|_| series(1000) == [12]).count() >= 490);
    }
}
