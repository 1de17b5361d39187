//! Threads. Work is cut and merged by its size alone, so their number changes no bit of a result.

use std::ops::Range;
use std::sync::{LazyLock, Mutex};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::error::{Error, Result};
use crate::simd::WIDEST;

static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));

/// The pools built so far, each with its process: a forked child inherits the pools but not their threads.
static POOLS: Mutex<Vec<(u32, &'static ThreadPool)>> = Mutex::new(Vec::new());

/// The number of threads to use: as asked, or as the environment says, and at most one for each core.
pub fn thread_count(asked: Option<usize>) -> Result<usize> {
    let variable = |name| std::env::var(name).ok().filter(|text| !text.trim().is_empty());
    let parse = |text: &str| text.trim().parse::<usize>().ok().filter(|&count| count > 0);
    let count = match (asked, variable("HEDGEROW_NUM_THREADS")) {
        (Some(count), _) => count,
        (None, Some(text)) => parse(&text).ok_or_else(|| {
            Error::Invalid(format!("HEDGEROW_NUM_THREADS must be a positive integer, not {text:?}"))
        })?,
        // OpenMP allows a list, with one count for each level of nesting.
        (None, None) => {
            variable("OMP_NUM_THREADS").and_then(|text| parse(text.split(',').next()?)).unwrap_or(*CORES)
        }
    };
    Ok(count.clamp(1, *CORES))
}

/// A pool of this size, unless the system has no threads to give.
fn pool(threads: usize) -> Option<&'static ThreadPool> {
    // Wait only briefly: a fork may have copied the lock while another thread held it.
    let mut pools =
        (0..1000).find_map(|_| POOLS.try_lock().inspect_err(|_| std::thread::yield_now()).ok())?;
    let process = std::process::id();
    let known = pools.iter().find(|(owner, pool)| *owner == process && pool.current_num_threads() == threads);
    if let Some(&(_, pool)) = known {
        return Some(pool);
    }
    let builder = ThreadPoolBuilder::new().num_threads(threads).thread_name(|n| format!("hedgerow-{n}"));
    let pool: &'static ThreadPool = Box::leak(Box::new(builder.build().ok()?));
    pools.push((process, pool));
    Some(pool)
}

/// Runs `work` where it may use threads, and tells it how many it got.
pub(crate) fn install<T: Send>(threads: usize, work: impl FnOnce(usize) -> T + Send) -> T {
    match (threads > 1).then(|| pool(threads)).flatten() {
        Some(pool) => pool.install(|| work(threads)),
        None => work(1),
    }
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

/// Runs `job` on every tile and merges the results pairwise. More than one thread needs [`install`].
pub(crate) fn reduce<T: Send>(
    tiling: Tiling,
    threads: usize,
    job: &(dyn Fn(Range<usize>) -> T + Sync),
    merge: fn(T, T) -> T,
) -> T {
    fn halve<T: Send>(
        tiles: Range<usize>,
        shares: usize,
        job: &(impl Fn(usize) -> T + Sync),
        merge: fn(T, T) -> T,
    ) -> T {
        if tiles.len() == 1 {
            return job(tiles.start);
        }
        let middle = tiles.start.midpoint(tiles.end);
        let left = || halve(tiles.start..middle, shares / 2, job, merge);
        let right = || halve(middle..tiles.end, shares / 2, job, merge);
        let (left, right) = if shares > 1 { rayon::join(left, right) } else { (left(), right()) };
        merge(left, right)
    }
    // Halving suits 2, 4 or 8 threads. Any other number evens out over smaller shares.
    let shares = if threads.is_power_of_two() { threads } else { 4 * threads.next_power_of_two() };
    halve(0..tiling.count, shares, &|tile| job(tiling.start(tile)..tiling.start(tile + 1)), merge)
}

/// Calls `job` on each item with its index, on `threads` threads of the present pool.
pub(crate) fn for_each<T: Send>(items: &mut [T], threads: usize, job: &(dyn Fn(usize, &mut T) + Sync)) {
    use rayon::prelude::*;
    if threads > 1 && items.len() > 1 {
        items.par_iter_mut().enumerate().for_each(|(index, item)| job(index, item));
    } else {
        items.iter_mut().enumerate().for_each(|(index, item)| job(index, item));
    }
}
