//! Medians of timed trials, their 95% intervals, and the same for ratios of two.

use serde::{Deserialize, Serialize};

/// A median, or a ratio of medians.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Estimate {
    pub value: f64,
    /// A 95% interval. One trial gives none.
    pub interval: Option<[f64; 2]>,
}

/// Whether a ratio is significantly above or below 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    Above,
    Below,
    /// The interval holds 1.
    NoSignificantDifference,
    /// There is no interval.
    Unknown,
}

impl Estimate {
    /// The median of positive samples, or `None` if there are none.
    ///
    /// With six samples or more, the interval is a pair of order statistics, which assumes nothing about the
    /// distribution. Fewer samples cannot reach 95% that way, so they get Student's t interval on their logarithms.
    pub fn of(samples: &[f64]) -> Option<Estimate> {
        let sorted = sorted(samples.iter().copied());
        let value = median(&sorted)?;
        let interval = match (sorted.len(), outer_rank(sorted.len())) {
            (1, _) => None,
            (n, Some(rank)) => Some([sorted[rank], sorted[n - 1 - rank]]),
            (_, None) => Some(student(&sorted)).filter(|ends| ends.iter().all(|end| end.is_finite())),
        };
        Some(Estimate { value, interval: interval.map(|[low, high]| [low.min(value), high.max(value)]) })
    }

    /// The verdict on a ratio.
    pub fn verdict(&self) -> Verdict {
        match self.interval {
            None => Verdict::Unknown,
            Some([low, _]) if low > 1.0 => Verdict::Above,
            Some([_, high]) if high < 1.0 => Verdict::Below,
            Some(_) => Verdict::NoSignificantDifference,
        }
    }
}

/// `a / b` for independent estimates. On a logarithmic scale, the distances from each estimate to the ends of its
/// interval add in quadrature (Zou and Donner's method of variance estimates recovery).
pub fn ratio(a: Estimate, b: Estimate) -> Option<Estimate> {
    let value = Some(a.value / b.value).filter(|value| value.is_finite() && *value > 0.0)?;
    let reach = |end_a: f64, end_b: f64| libm::exp(libm::hypot(libm::log(end_a / a.value), libm::log(end_b / b.value)));
    let interval = a.interval.zip(b.interval).map(|(a, b)| [value / reach(a[0], b[1]), value * reach(a[1], b[0])]);
    Some(Estimate { value, interval: interval.filter(|ends| ends.iter().all(|end| end.is_finite())) })
}

/// Whether the trials scatter as they do on a busy machine: half of them lie over 5% from the median.
pub fn is_noisy(samples: &[f64]) -> bool {
    const QUIET: f64 = 0.05;
    let Some(middle) = median(&sorted(samples.iter().copied())) else { return false };
    median(&sorted(samples.iter().map(|x| (x - middle).abs()))).is_some_and(|deviation| deviation > QUIET * middle)
}

fn sorted(samples: impl Iterator<Item = f64>) -> Vec<f64> {
    let mut sorted: Vec<f64> = samples.collect();
    sorted.sort_unstable_by(f64::total_cmp);
    sorted
}

fn median(sorted: &[f64]) -> Option<f64> {
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}

/// The most of `n` samples that can be dropped from each end, with the rest still covering the true median 95% of
/// the time. The number of samples below that median is binomial.
fn outer_rank(n: usize) -> Option<usize> {
    let log_factorial = |k: usize| libm::lgamma(k as f64 + 1.0);
    let chance =
        |k| libm::exp(log_factorial(n) - log_factorial(k) - log_factorial(n - k) - n as f64 * std::f64::consts::LN_2);
    let mut tail = 0.0;
    let within = |&k: &usize| {
        tail += chance(k);
        tail <= 0.025
    };
    (0..n).take_while(within).last()
}

fn student(samples: &[f64]) -> [f64; 2] {
    /// The 97.5th percentile of t, for 1 to 4 degrees of freedom.
    const T: [f64; 4] = [12.706, 4.303, 3.182, 2.776];
    let (n, logs) = (samples.len() as f64, samples.iter().map(|&x| libm::log(x)));
    let mean = logs.clone().sum::<f64>() / n;
    let variance = logs.map(|x| (x - mean) * (x - mean)).sum::<f64>() / (n - 1.0);
    let reach = T[samples.len() - 2] * (variance / n).sqrt();
    [libm::exp(mean - reach), libm::exp(mean + reach)]
}

#[cfg(test)]
mod tests {
    use rand_xoshiro::Xoshiro256PlusPlus;
    use rand_xoshiro::rand_core::{RngCore, SeedableRng};

    use super::*;

    #[test]
    fn ranks_are_those_of_the_sign_test() {
        let ranks = [5, 6, 8, 9, 12, 20, 100, 5000].map(outer_rank);
        assert_eq!(ranks, [None, Some(0), Some(0), Some(1), Some(2), Some(5), Some(39), Some(2430)]);
    }

    #[test]
    fn one_trial_gives_no_interval_and_no_verdict() {
        let one = Estimate::of(&[3.0]).unwrap();
        assert_eq!((Estimate::of(&[]), one), (None, Estimate { value: 3.0, interval: None }));
        assert_eq!(
            ratio(one, Estimate::of(&[1.0, 2.0]).unwrap()).map(|it| (it.value, it.verdict())),
            Some((2.0, Verdict::Unknown))
        );
    }

    #[test]
    fn intervals_cover_the_truth_and_a_real_difference_shows() {
        const TRIES: usize = 1000;
        let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut trials = |n: usize, median: f64| {
            let mut noise = || (0..6).map(|_| random.next_u64() as f64 / u64::MAX as f64 - 0.5).sum::<f64>();
            Estimate::of(&(0..n).map(|_| median * libm::exp(0.1 * noise())).collect::<Vec<_>>()).unwrap()
        };
        for n in [2, 3, 5, 6, 7, 9, 20] {
            let mut share = |holds: fn(Estimate, Estimate, Estimate) -> bool| {
                (0..TRIES).filter(|_| holds(trials(n, 1.0), trials(n, 1.0), trials(n, 2.0))).count() * 100 / TRIES
            };
            assert!(share(|a, _, _| a.verdict() == Verdict::NoSignificantDifference) >= 93, "{n}");
            assert!(share(|a, b, _| ratio(a, b).unwrap().verdict() == Verdict::NoSignificantDifference) >= 93, "{n}");
            assert!(n == 2 || share(|a, _, twice| ratio(a, twice).unwrap().verdict() == Verdict::Below) >= 95, "{n}");
        }
    }

    #[test]
    fn one_outlier_is_not_noise_but_scatter_is() {
        assert!(!is_noisy(&[100.0, 101.0, 99.0, 100.0, 300.0]));
        assert!(is_noisy(&[100.0, 120.0, 85.0, 110.0, 70.0]));
    }
}
