//! Keeps the quantiles of one forecast from crossing.

use super::buckets::{Buckets, Entry};
use crate::error::{Error, Result};
use crate::memory;

/// Among rows with one series and one stamp, gives the lower predictions to the lower levels.
/// That never raises their summed pinball loss. A NaN stays where it is.
pub fn uncross(series: &[i64], stamps: &[i64], levels: &[f64], predictions: &mut [f64]) -> Result<()> {
    if [stamps.len(), levels.len(), predictions.len()] != [series.len(); 3] {
        return Err(Error::Invalid("every row needs a series, a time, a level and a prediction".into()));
    }
    let count = series.iter().max().map_or(0, |&last| (last as usize).saturating_add(1));
    let mut buckets = Buckets::new(series, count, |row| {
        Some(Entry::new(stamps[row].try_into().ok()?, row, !predictions[row].is_nan()))
    })?;
    let (mut rows, mut values) = (Vec::new(), Vec::new());
    let mut shelf = buckets.all();
    for _ in 0..count {
        let mut entries = shelf.next_sorted().peekable();
        memory::reserve(&mut rows, entries.len()).and(memory::reserve(&mut values, entries.len()))?;
        while let Some(stamp) = entries.peek().map(|entry| entry.key()) {
            let forecast = std::iter::from_fn(|| entries.next_if(|entry| entry.key() == stamp));
            rows.extend(forecast.filter(|entry| entry.is_marked()).map(Entry::row));
            rows.sort_unstable_by(|&a, &b| levels[a].total_cmp(&levels[b]));
            values.extend(rows.iter().map(|&row| predictions[row]));
            values.sort_unstable_by(f64::total_cmp);
            rows.drain(..).zip(values.drain(..)).for_each(|(row, value)| predictions[row] = value);
        }
    }
    Ok(())
}
