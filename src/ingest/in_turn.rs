//! Prepares items on every core, and takes the results in their order.

use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, PoisonError};

use crate::base::threads;
use crate::error::Result;

/// Each thread prepares an item, waits for its turn, and calls `take` itself, while the result is
/// still in its cache. So no more results exist at once than there are threads.
pub fn prepare_and_take<T: Send, P>(
    items: Vec<T>,
    prepare: impl Fn(T) -> P + Sync,
    take: impl FnMut(P) -> Result<()> + Send,
) -> Result<()> {
    let thread_count = rayon::current_num_threads().min(items.len());
    // Nothing is sent. A turn ends when its sender is dropped, which wakes the next.
    let (_, first_turn) = mpsc::channel();
    let queue = Mutex::new((items.into_iter(), first_turn));
    let next = || -> Option<(T, Receiver<()>, Sender<()>)> {
        let (items, last_turn) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
        let item = items.next()?;
        let (own_turn, next_turn) = mpsc::channel();
        Some((item, std::mem::replace(last_turn, next_turn), own_turn))
    };
    let taker = Mutex::new((take, Ok(())));
    on_threads(thread_count, &|| {
        while let Some((item, earlier_turn, _own_turn)) = next() {
            let prepared = prepare(item);
            let _ = earlier_turn.recv();
            let (take, result) = &mut *taker.lock().unwrap_or_else(PoisonError::into_inner);
            if result.is_err() {
                return;
            }
            *result = take(prepared);
        }
    });
    let (_, result) = taker.into_inner().unwrap_or_else(PoisonError::into_inner);
    result
}

/// These are not rayon's workers, since they wait for each other. If some cannot be started, the
/// others do their share.
fn on_threads(count: usize, work: &(impl Fn() + Sync)) {
    if count <= 1 {
        return work();
    }
    let _ = threads::beside(|| on_threads(count - 1, work), work);
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::error::Error;

    #[test]
    fn results_are_taken_in_order_until_one_fails() {
        let prepare = |number: u64| {
            std::thread::sleep(std::time::Duration::from_micros(number % 3 * 200));
            number
        };
        let mut taken = Vec::new();
        let result = prepare_and_take(Vec::from_iter(0..50), prepare, |number| {
            taken.push(number);
            if number == 40 { Err(Error::argument("forty", "")) } else { Ok(()) }
        });
        assert_eq!(result.unwrap_err().to_string(), "forty");
        assert_eq!(taken, Vec::from_iter(0..=40));
    }
}
