//! Threads. Work is cut and merged by its size alone, so their number changes no bit of a result.

mod cells;
mod crew;

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

use crate::error::{Error, Result};
use crate::simd::WIDEST;

pub(crate) use cells::Cells;

/// The fewest experts that repay handing one pass to another core, which takes from 0.5 to 2
/// microseconds as the two do or do not share a cache.
const LEAST_SHARE: usize = 4_000;
/// Between two calls a helper may fall asleep, and waking it costs more.
const LEAST_SHARE_OF_A_CALL: usize = 12_000;

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

static PRETENDED_CORES: AtomicUsize = AtomicUsize::new(0);

/// What the environment asks for, or its complaint.
static WISH: LazyLock<std::result::Result<Option<usize>, String>> = LazyLock::new(|| {
    let variable = |name| std::env::var(name).ok().filter(|text| !text.trim().is_empty());
    let parse = |text: &str| text.trim().parse::<usize>().ok().filter(|&count| count > 0);
    match variable("HEDGEROW_NUM_THREADS") {
        Some(text) => parse(&text)
            .map(Some)
            .ok_or_else(|| format!("HEDGEROW_NUM_THREADS must be a positive integer, not {text:?}")),
        // OpenMP allows a list, with one count for each level of nesting.
        None => Ok(variable("OMP_NUM_THREADS").and_then(|text| parse(text.split(',').next()?))),
    }
});

/// Reads the environment, once and for all. Call it while no other thread can be writing there.
pub fn read_environment() {
    LazyLock::force(&WISH);
}

/// The number of threads to use: as asked, or as the environment said, and at most one for each core.
pub fn thread_count(asked: Option<usize>) -> Result<usize> {
    let count = if asked.is_some() { asked } else { WISH.clone().map_err(Error::Invalid)? };
    let cores = Some(PRETENDED_CORES.load(Relaxed)).filter(|&cores| cores > 0).unwrap_or_else(|| *CORES);
    Ok(count.unwrap_or(cores).clamp(1, cores))
}

/// Makes the whole process act as if it had this many cores, or again its own. For tests.
pub fn pretend_cores(cores: Option<usize>) {
    PRETENDED_CORES.store(cores.unwrap_or(0), Relaxed);
}

/// A thread's builder. Without a stack size, it would look for one in the environment.
pub(crate) fn builder() -> std::thread::Builder {
    std::thread::Builder::new().stack_size(2 << 20)
}

/// How many of `threads` to use for one pass over `width` experts.
#[inline]
pub(crate) fn for_one_pass(threads: usize, width: usize) -> usize {
    threads.min(width / LEAST_SHARE).max(1)
}

/// The threads for a call that plays a single round.
#[inline]
pub(crate) fn for_one_round(width: usize) -> Result<usize> {
    if width < 2 * LEAST_SHARE_OF_A_CALL { Ok(1) } else { thread_count(None) }
}

/// A cut of `0..width` into nearly equal tiles, a power of two of them, that start on whole vectors.
#[derive(Clone, Copy)]
pub(crate) struct Tiling {
    width: usize,
    count: usize,
}

impl Tiling {
    pub fn new(width: usize, widest_tile: usize) -> Self {
        Self { width, count: width.div_ceil(widest_tile).next_power_of_two() }
    }

    fn start(self, tile: usize) -> usize {
        let vectors = self.width.div_ceil(WIDEST) as u128 * tile as u128;
        ((vectors >> self.count.ilog2()) as usize * WIDEST).min(self.width)
    }
}

/// Runs `job` on every tile and merges the results pairwise.
pub(crate) fn reduce<T: Send>(
    tiling: Tiling,
    threads: usize,
    job: &(dyn Fn(Range<usize>) -> T + Sync),
    merge: fn(T, T) -> T,
) -> T {
    fn pairwise<T>(leaves: Range<usize>, leaf: &mut impl FnMut(usize) -> T, merge: fn(T, T) -> T) -> T {
        if leaves.len() == 1 {
            return leaf(leaves.start);
        }
        let middle = leaves.start.midpoint(leaves.end);
        merge(pairwise(leaves.start..middle, leaf, merge), pairwise(middle..leaves.end, leaf, merge))
    }
    let subtree = |tiles| pairwise(tiles, &mut |tile| job(tiling.start(tile)..tiling.start(tile + 1)), merge);
    if threads == 1 {
        return subtree(0..tiling.count);
    }
    // Threads take whole subtrees. Unless they are a power of two, they even out over smaller ones.
    let count =
        if threads.is_power_of_two() { threads } else { 4 * threads.next_power_of_two() }.min(tiling.count);
    let (size, mut results) = (tiling.count / count, Vec::from_iter((0..count).map(|_| None)));
    for_each(&mut results, threads, &|index, result| {
        *result = Some(subtree(index * size..(index + 1) * size))
    });
    pairwise(0..count, &mut |index| results[index].take().expect("every subtree was run"), merge)
}

/// Calls `job` on each item with its index, giving each thread a run of them.
pub(crate) fn for_each<T: Send>(items: &mut [T], threads: usize, job: &(dyn Fn(usize, &mut T) + Sync)) {
    let each = |first: usize, run: &mut [T]| (first..).zip(run).for_each(|(index, item)| job(index, item));
    if threads == 1 || items.len() < 2 {
        return each(0, items);
    }
    let length = items.len().div_ceil(threads);
    let runs: Vec<_> = items.chunks_mut(length).map(Mutex::new).collect();
    crew::share_out(runs.len(), &|share| each(share * length, &mut runs[share].lock().expect("locked once")));
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_number_of_threads_merges_the_same_tiles_in_the_same_order() {
        let shape = |threads| {
            reduce(Tiling::new(30_001, 1024), threads, &|tile| format!("{tile:?}"), |a, b| {
                format!("({a} {b})")
            })
        };
        assert!(shape(1).starts_with("(((((0..936 936..1872)") && shape(1).ends_with("..30001)))))"));
        for threads in [2, 3, 4, 7, 16, 100] {
            assert_eq!(shape(threads), shape(1));
        }
    }
}
