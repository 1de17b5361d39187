//! Performs a kernel's task on each row of its arrays: in place, or eight short rows side by side.

use std::ops::Range;

use crate::error::Result;
use crate::input::{Matrix, Reader};
use crate::learners::stand_side_by_side;
use crate::memory::Buffer;
use crate::moments::pieces;
use crate::simd::{Each, Lanes, WIDEST, vectorized};
use crate::sweep::{Column, Rows, Task, View, copy_strided, perform};

/// The array that a task has as a column.
pub(super) enum Held<'a> {
    Read(&'a [f64]),
    Written(&'a mut [f64]),
}

#[inline(always)]
fn put_side_by_side<V: Lanes>(
    reader: &mut Reader,
    values: &[f64],
    width: usize,
    rows: Range<usize>,
    out: &mut [f64],
) -> Result<()> {
    let matrix = Matrix::one_round(values, width, false);
    out.copy_from_slice(reader.read::<V>(&matrix, rows, 0..1, 1)?.rows.row(0));
    Ok(())
}

/// The entry of each row, the last of which fills any spare lanes.
#[inline(always)]
pub(super) fn of_rows(values: &[f64], rows: &Range<usize>) -> Each {
    std::array::from_fn(|lane| values[(rows.start + lane).min(rows.end - 1)])
}

/// `task` makes the task for some rows, and `keep` hears each row's result.
#[inline(always)]
pub(super) fn for_each_row<T: for<'a> Task<'a, Output = Each>>(
    (column, mut held): (Column, Held),
    (input, width, count): (&[f64], usize, usize),
    threads: usize,
    task: impl Fn(&Range<usize>) -> T,
    mut keep: impl FnMut(usize, f64),
) -> Result<()> {
    if !stand_side_by_side(count, 2 * width) {
        for row in 0..count {
            let (mut view, span) = (View::new(width, 1), row * width..(row + 1) * width);
            match &mut held {
                Held::Read(values) => view.read(column, &values[span.clone()]),
                Held::Written(values) => view.write(column, &mut values[span.clone()]),
            }
            keep(row, perform(task(&(row..row + 1)), view, Rows::one(&input[span]), threads)[0]);
        }
        return Ok(());
    }
    let (mut room, mut reader) = (Buffer::new(2 * width * WIDEST)?, Reader::default());
    let (own, inputs) = room[..2 * width * WIDEST].split_at_mut(width * WIDEST);
    for rows in pieces(0..count, WIDEST) {
        let values = match &held {
            Held::Read(values) => *values,
            Held::Written(values) => &**values,
        };
        for (values, out) in [(values, &mut *own), (input, &mut *inputs)] {
            let (reader, rows) = (&mut reader, rows.clone());
            vectorized!(put_side_by_side::<Eight>(reader: &mut Reader, values: &[f64], width: usize, rows: Range<usize>, out: &mut [f64]) -> Result<()>)?;
        }
        let mut view = View::new(width, WIDEST);
        view.write(column, own);
        let results = perform(task(&rows), view, Rows::one(inputs), 1);
        for (lane, row) in rows.enumerate() {
            keep(row, results[lane]);
            if let Held::Written(values) = &mut held {
                copy_strided(&mut values[row * width..], 1, &own[lane..], WIDEST, width);
            }
        }
    }
    Ok(())
}
