//! Runs jobs on several threads, and hands what they emit to one consumer in the order of the jobs.
//!
//! No thread is set aside for the consumer. Whichever one finds the next item ready takes the role, so every core stays
//! busy and most items are consumed while they are still in cache.

use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::thread;

/// What may wait for its turn before the threads that run ahead are held back.
const WAITING_BYTES: usize = 20 << 20;

/// Takes an item and its size in bytes. Returns false once the run has stopped.
pub type Emit<'e, T> = &'e mut dyn FnMut(T, usize) -> bool;
pub type Job<'j, T> = Box<dyn FnOnce(Emit<'_, T>) + Send + 'j>;

/// Stops at the consumer's first error. `jobs` is advanced by one thread at a time, so it may read a stream.
pub fn run<'j, T: Send, E: Send>(
    threads: usize,
    jobs: impl Iterator<Item = Job<'j, T>> + Send,
    consume: impl FnMut(T) -> Result<(), E> + Send,
) -> Result<(), E> {
    // Once glibc has seen a block this large freed, it stops returning each drained queue's memory to the system, only
    // to fault it in again for the next.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(WAITING_BYTES / 2)));
    let jobs = Mutex::new(jobs.fuse().enumerate());
    let queue = Queue { state: Mutex::new(State::default()), room: Condvar::new(), consume: Mutex::new(consume) };
    let work = || {
        let _stop_on_panic = StopOnPanic(&queue.state, &queue.room);
        while let Some((number, job)) = jobs.lock().ok().and_then(|mut jobs| jobs.next()) {
            job(&mut |item, bytes| queue.offer(number, Some((item, bytes))));
            if !queue.offer(number, None) {
                break;
            }
        }
    };
    thread::scope(|scope| {
        for _ in 1..threads {
            // A thread that the system refuses only makes the run slower.
            let _ = thread::Builder::new().spawn_scoped(scope, work);
        }
        work();
    });
    lock(&queue.state).error.take().map_or(Ok(()), Err)
}

struct Queue<T, E, C> {
    state: Mutex<State<T, E>>,
    room: Condvar,
    consume: Mutex<C>,
}

struct State<T, E> {
    /// The number of the job whose turn it is.
    turn: usize,
    /// The items of that job and of later ones. `None` ends a job.
    waiting: VecDeque<VecDeque<Option<(T, usize)>>>,
    waiting_bytes: usize,
    held_back: usize,
    is_consuming: bool,
    is_stopped: bool,
    error: Option<E>,
}

impl<T, E> Default for State<T, E> {
    fn default() -> Self {
        Self {
            turn: 0,
            waiting: VecDeque::new(),
            waiting_bytes: 0,
            held_back: 0,
            is_consuming: false,
            is_stopped: false,
            error: None,
        }
    }
}

impl<T, E> State<T, E> {
    fn next_in_turn(&mut self) -> Option<T> {
        while !self.is_stopped {
            if let Some((item, bytes)) = self.waiting.front_mut()?.pop_front()? {
                self.waiting_bytes -= bytes;
                return Some(item);
            }
            self.waiting.pop_front();
            self.turn += 1;
        }
        None
    }

    /// A job whose turn it is goes on as soon as its own items are taken, or nothing would ever make room.
    fn holds_back(&self, job: usize) -> bool {
        let has_items_waiting =
            job > self.turn || (job == self.turn && self.waiting.front().is_some_and(|items| !items.is_empty()));
        !self.is_stopped && self.waiting_bytes > WAITING_BYTES && has_items_waiting
    }
}

impl<T, E, C: FnMut(T) -> Result<(), E>> Queue<T, E, C> {
    fn offer(&self, job: usize, item: Option<(T, usize)>) -> bool {
        let mut state = lock(&self.state);
        let index = job - state.turn;
        if state.waiting.len() <= index {
            state.waiting.resize_with(index + 1, VecDeque::new);
        }
        state.waiting_bytes += item.as_ref().map_or(0, |(_, bytes)| *bytes);
        state.waiting[index].push_back(item);
        if !state.is_consuming {
            state = self.consume_ready(state);
        }
        state.held_back += 1;
        state = self.room.wait_while(state, |state| state.holds_back(job)).unwrap_or_else(PoisonError::into_inner);
        state.held_back -= 1;
        !state.is_stopped
    }

    fn consume_ready<'q>(&'q self, mut state: MutexGuard<'q, State<T, E>>) -> MutexGuard<'q, State<T, E>> {
        state.is_consuming = true;
        loop {
            let next = state.next_in_turn();
            if state.held_back > 0 {
                self.room.notify_all();
            }
            let Some(item) = next else { break };
            drop(state);
            let outcome = lock(&self.consume)(item);
            state = lock(&self.state);
            if let Err(error) = outcome {
                (state.error, state.is_stopped) = (Some(error), true);
            }
        }
        state.is_consuming = false;
        state
    }
}

/// Frees the threads that would otherwise wait for ever on a job that will not finish.
struct StopOnPanic<'q, T, E>(&'q Mutex<State<T, E>>, &'q Condvar);

impl<T, E> Drop for StopOnPanic<'_, T, E> {
    fn drop(&mut self) {
        if thread::panicking() {
            lock(self.0).is_stopped = true;
            self.1.notify_all();
        }
    }
}

/// Locks past a panic on another thread, which ends the run by itself.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn jobs(count: usize) -> impl Iterator<Item = Job<'static, (usize, usize)>> {
        (0..count).map(|job| -> Job<_> {
            Box::new(move |emit| (0..job % 7).for_each(|item| _ = emit((job, item), WAITING_BYTES / 3)))
        })
    }

    #[test]
    fn items_arrive_in_order_however_little_room_there_is() {
        let expected: Vec<_> = (0..500).flat_map(|job| (0..job % 7).map(move |item| (job, item))).collect();
        for threads in [1, 2, 9] {
            let mut seen = Vec::new();
            let consume = |item| {
                seen.push(item);
                Ok::<_, ()>(())
            };
            run(threads, jobs(500), consume).unwrap();
            assert_eq!(seen, expected);
        }
    }

    #[test]
    fn the_first_error_stops_an_endless_run() {
        assert_eq!(run(4, jobs(usize::MAX), |item| if item.0 < 40 { Ok(()) } else { Err(item) }), Err((40, 0)));
    }
}
