//! How much growth the noise of the old runs explains.
//!
//! Each limit is a one-sided prediction interval for the mean of the new runs. All of them together
//! may raise a false alarm with [`FALSE_ALARMS`]. Half of that goes to the total, and the owners
//! share the rest by size, so that a thousand small ones do not blunt the check of a large one.

use std::collections::BTreeMap;

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};

use crate::error::Result;
use crate::model::measure::{Measure, Unit};
use crate::model::runs::selection::Selected;
use crate::model::stacks::{Charge, clamped};
use crate::query::question::Question;

/// Less than the 1% that is promised, since real noise is not quite normal.
const FALSE_ALARMS: f64 = 0.004;
/// Quantiles further out than this cannot be computed well.
const LEAST_CHANCE: f64 = 1e-9;
/// If the total varies, an owner that some old runs lack may come and go, with up to this share of it.
const RARE_OWNER_SHARE: f64 = 0.001;

pub struct Spreads {
    /// The amounts of each owner in the old runs that have any. The total has no name.
    amounts: BTreeMap<Option<String>, Vec<f64>>,
    old_runs: f64,
    new_runs: f64,
    /// What one sample counts for, or 0 if nothing was sampled.
    sample_size: f64,
    /// The means of the owners that vary, added up.
    noisy_amount: f64,
}

impl Spreads {
    /// `None` for a single old recording. Here a recording counts as one run.
    pub fn of_old_runs(question: &Question<'_>) -> Result<Option<Self>> {
        let [old, new] = &question.about.selections[..] else { return Ok(None) };
        if old.recordings() < 2 {
            return Ok(None);
        }
        let recordings = BTreeMap::from_iter(old.runs.iter().map(|it| (it.id, it.recording_key())));
        let mut sums = BTreeMap::<_, u64>::new();
        let mut add = |run_id: i64, owner: Option<&str>, amount: u64| {
            let sum = sums.entry((owner.map(str::to_owned), recordings[&run_id])).or_default();
            *sum = sum.saturating_add(amount);
        };
        for (run_id, total) in question.totals(old)? {
            add(run_id, None, total);
        }
        question.for_each_cost(old, Charge::Owner, None, |run_id, owner, amount| {
            add(run_id, Some(owner), amount.unwrap_or(0));
        })?;
        let mut amounts = BTreeMap::<_, Vec<f64>>::new();
        for ((owner, _), sum) in sums {
            amounts.entry(owner).or_default().push(clamped(sum) as f64);
        }
        let sample_size = sample_size(question, old)?;
        Ok(Some(Self::new(amounts, old.recordings(), new.recordings(), sample_size)))
    }

    fn new(
        amounts: BTreeMap<Option<String>, Vec<f64>>,
        old_runs: usize,
        new_runs: usize,
        sample_size: f64,
    ) -> Self {
        let mut spreads = Self {
            amounts,
            old_runs: old_runs as f64,
            new_runs: new_runs as f64,
            sample_size,
            noisy_amount: 0.0,
        };
        let owners = spreads.amounts.iter().filter(|(owner, _)| owner.is_some());
        let moments = owners.map(|(_, amounts)| spreads.mean_and_deviation(amounts));
        let noisy = moments.filter(|(_, deviation)| *deviation > 0.0 || sample_size > 0.0);
        spreads.noisy_amount = noisy.map(|(mean, _)| mean).sum();
        spreads
    }

    /// The largest increase that is noise, for an owner or else for the total.
    pub fn of(&self, owner: Option<String>) -> i64 {
        let of_total = self.limit(&None, |_| FALSE_ALARMS / 2.0);
        if owner.is_none() {
            return of_total as i64;
        }
        let own = self
            .limit(&owner, |mean| FALSE_ALARMS / 2.0 * mean / self.noisy_amount.max(mean).max(1.0));
        if self.amounts.get(&owner).is_some_and(|amounts| amounts.len() as f64 == self.old_runs) {
            return own as i64;
        }
        let (total, _) = self.moments_of(&None);
        own.max(of_total.min(total * RARE_OWNER_SHARE)) as i64
    }

    /// `chance` gives the chance of a false alarm that an amount with some mean is allowed.
    fn limit(&self, name: &Option<String>, chance: impl Fn(f64) -> f64) -> f64 {
        let (mean, deviation) = self.moments_of(name);
        let confidence = 1.0 - chance(mean).max(LEAST_CHANCE);
        let scale = (1.0 / self.old_runs + 1.0 / self.new_runs).sqrt();
        let student = StudentsT::new(0.0, 1.0, self.old_runs - 1.0);
        let observed =
            student.map_or(0.0, |student| student.inverse_cdf(confidence)) * deviation * scale;
        // A count of samples has this noise even if the old runs agree by chance. The second term
        // covers the long tail of a small count.
        let sigmas = Normal::standard().inverse_cdf(confidence);
        let of_sampling = sigmas * (mean * self.sample_size).sqrt() * scale
            + sigmas * sigmas * self.sample_size / (2.0 * self.new_runs);
        observed.max(of_sampling).ceil()
    }

    fn moments_of(&self, name: &Option<String>) -> (f64, f64) {
        self.amounts.get(name).map_or((0.0, 0.0), |amounts| self.mean_and_deviation(amounts))
    }

    fn mean_and_deviation(&self, amounts: &[f64]) -> (f64, f64) {
        let mean = amounts.iter().sum::<f64>() / self.old_runs;
        let runs_without = self.old_runs - amounts.len() as f64;
        let squares: f64 = amounts.iter().map(|amount| (amount - mean).powi(2)).sum();
        (mean, ((squares + runs_without * mean * mean) / (self.old_runs - 1.0)).sqrt())
    }
}

fn sample_size(question: &Question<'_>, runs: &Selected) -> Result<f64> {
    let period = runs.runs.iter().filter_map(|it| it.run.recording.sample_period).max();
    Ok(match (question.measure, period) {
        (measure, Some(bytes)) if measure.unit() == Unit::Bytes => bytes as f64,
        (Measure::Samples, _) => 1.0,
        _ => question.mean_sample(runs)?.unwrap_or(0.0),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const OLD_RUNS: usize = 8;
    const TRIALS: usize = 1000;

    /// How many trials fail if the second largest of 40 owners is multiplied by `growth`. Each
    /// owner has its own noise of up to 1.5%, and all share another 0.5%.
    fn failures(growth: f64) -> usize {
        let mut random = fastrand::Rng::with_seed(3);
        let mut normal = || (0..12).map(|_| random.f64()).sum::<f64>() - 6.0;
        let mut run = || {
            let shared = 1.0 + 0.005 * normal();
            let amount = |rank: u32| {
                1e9 / f64::from(rank * rank) * (shared + 0.005 * f64::from(rank % 4) * normal())
            };
            Vec::from_iter((1..=40).map(amount))
        };
        let named = |owners: Vec<f64>| {
            let total = (None, owners.iter().sum::<f64>());
            (0..).map(|rank: u32| Some(rank.to_string())).zip(owners).chain([total])
        };
        let fails = |_: &usize| {
            let mut amounts = BTreeMap::<_, Vec<f64>>::new();
            for (name, amount) in (0..OLD_RUNS).flat_map(|_| named(run())) {
                amounts.entry(name).or_default().push(amount);
            }
            let spreads = Spreads::new(amounts, OLD_RUNS, 1, 0.0);
            let mut new = run();
            new[1] *= growth;
            named(new).any(|(name, amount)| {
                let (mean, deviation) = spreads.moments_of(&name);
                // The first test spares most of the slow quantiles.
                amount - mean > 2.0 * deviation && amount - mean > spreads.of(name) as f64
            })
        };
        (0..TRIALS).filter(fails).count()
    }

    #[test]
    fn identical_work_passes_and_a_planted_tenth_fails() {
        assert!(failures(1.0) <= TRIALS / 100, "{}", failures(1.0));
        assert!(failures(1.1) >= TRIALS * 9 / 10, "{}", failures(1.1));
    }
}
