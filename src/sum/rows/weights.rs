//! The weights of a run's rows.

use crate::model::weight::Weight;

/// A list that takes no room for as long as all its weights are equal, as they mostly are.
#[derive(Debug, Default)]
pub struct Weights {
    len: usize,
    /// Just the first, or else all.
    listed: Vec<Weight>,
}

impl Weights {
    pub fn push(&mut self, weight: Weight) {
        if self.listed != [weight] {
            self.listed.resize(self.len, self.listed.first().copied().unwrap_or(weight));
            self.listed.push(weight);
        }
        self.len += 1;
    }

    pub fn get(&self, index: usize) -> Weight {
        self.listed[index.min(self.listed.len() - 1)]
    }

    pub fn mean(&self) -> Weight {
        Weight::mean(self.listed.iter().copied())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_of_weights_gives_back_what_was_pushed() {
        for pushed in [&[2, 2, 2][..], &[2, 2, 5, 2], &[1, 3, 3], &[7]] {
            let mut weights = Weights::default();
            for &times in pushed {
                weights.push(Weight::Whole(times));
            }
            let found = Vec::from_iter((0..pushed.len()).map(|index| weights.get(index).of(1)));
            assert_eq!(found, pushed);
        }
    }
}
