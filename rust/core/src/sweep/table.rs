//! The state of some learners. A snapshot shares it until one side writes, so it costs next to nothing.
//!
//! The learners stand in groups of `lanes`, and the last group is filled up with copies of the last
//! learner. Each array holds one group after another, and within a group one vector for each entry.

use std::sync::Arc;

use super::view::{Column, Columns, MOST_COLUMNS, View};
use crate::error::Result;
use crate::memory::{self, Buffer};
use crate::simd::WIDEST;

/// The sizes of a table.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    pub members: usize,
    /// 1 or [`WIDEST`].
    pub lanes: usize,
    /// For each learner: the entries in a column, the single numbers, and the nodes of a tree.
    pub width: usize,
    pub numbers: usize,
    pub nodes: usize,
}

/// One of a table's arrays.
#[derive(Clone, Copy)]
pub enum Array {
    Column(Column),
    Numbers,
    Nodes,
}

impl Shape {
    #[inline(always)]
    pub fn groups(self) -> usize {
        if self.lanes == 1 { self.members } else { self.members.div_ceil(WIDEST) }
    }

    /// An array's entries for each learner.
    #[inline(always)]
    fn entries(self, array: Array) -> usize {
        match array {
            Array::Column(_) => self.width,
            Array::Numbers => self.numbers,
            Array::Nodes => self.nodes,
        }
    }

    /// The values from one group to the next.
    #[inline(always)]
    fn stride(self, array: Array) -> usize {
        let values = self.entries(array) * self.lanes;
        if let Array::Column(_) = array { values.next_multiple_of(WIDEST) } else { values }
    }

    /// Where a learner's first entry is. The others follow, `lanes` apart.
    #[inline(always)]
    fn start(self, array: Array, member: usize) -> usize {
        let (group, lane) = if self.lanes == 1 { (member, 0) } else { (member / WIDEST, member % WIDEST) };
        group * self.stride(array) + lane
    }
}

#[derive(Default)]
enum Slot {
    /// All zeros, in no memory.
    #[default]
    Blank,
    Own(Buffer),
    Shared(Arc<Buffer>),
}

impl Slot {
    #[inline]
    fn write(&mut self, length: usize) -> Result<&mut [f64]> {
        if !matches!(self, Self::Own(_)) {
            *self = Self::Own(self.claim(length)?);
        }
        Ok(if let Self::Own(buffer) = self { &mut buffer[..length] } else { &mut [] })
    }

    /// Unlike `write`, this never copies.
    #[inline]
    fn read(&mut self, length: usize) -> Result<&[f64]> {
        match self {
            Self::Shared(buffer) => Ok(&buffer[..length]),
            other => Ok(other.write(length)?),
        }
    }

    #[cold]
    fn claim(&mut self, length: usize) -> Result<Buffer> {
        let Self::Shared(shared) = self else { return Buffer::new(length) };
        match Arc::get_mut(shared) {
            Some(unshared) => Ok(std::mem::take(unshared)),
            None => Buffer::copy_of(&shared[..length]),
        }
    }

    fn share(&mut self) -> Self {
        if let Self::Own(buffer) = self {
            *self = Self::Shared(Arc::new(std::mem::take(buffer)));
        }
        if let Self::Shared(shared) = self { Self::Shared(shared.clone()) } else { Self::Blank }
    }
}

pub struct Table {
    shape: Shape,
    kept: Columns,
    columns: Box<[Slot; MOST_COLUMNS]>,
    numbers: Slot,
    nodes: Slot,
}

/// Some consecutive groups of a table.
pub struct Section<'a> {
    shape: Shape,
    /// The groups' numbers in the table.
    pub groups: std::ops::Range<usize>,
    columns: View<'a>,
    numbers: &'a mut [f64],
    nodes: &'a mut [f64],
}

const ANY_COLUMN: Array = Array::Column(Column::new(0));

impl Table {
    /// All zeros. It checks that there is room for the table and a snapshot.
    pub fn new(shape: Shape, kept: Columns) -> Result<Self> {
        let columns = (2 * kept.count() + 2).saturating_mul(shape.width.max(WIDEST / shape.lanes));
        memory::check_room(shape.members, columns.saturating_add(shape.numbers).saturating_add(shape.nodes))?;
        Ok(Self { shape, kept, columns: Box::default(), numbers: Slot::Blank, nodes: Slot::Blank })
    }

    #[inline(always)]
    pub fn shape(&self) -> Shape {
        self.shape
    }

    pub fn keeps(&self, column: Column) -> bool {
        self.kept.contains(column)
    }

    pub fn snapshot(&mut self) -> Self {
        let columns = Box::new(self.columns.each_mut().map(Slot::share));
        Self { columns, numbers: self.numbers.share(), nodes: self.nodes.share(), ..*self }
    }

    #[inline(always)]
    fn slot(&mut self, array: Array) -> (&mut Slot, usize) {
        let length = self.shape.groups() * self.shape.stride(array);
        match array {
            Array::Column(column) => (&mut self.columns[column.0], length),
            Array::Numbers => (&mut self.numbers, length),
            Array::Nodes => (&mut self.nodes, length),
        }
    }

    #[inline]
    pub fn read(&mut self, array: Array) -> Result<&[f64]> {
        let (slot, length) = self.slot(array);
        slot.read(length)
    }

    /// A column that was not kept so far is kept from now on.
    #[inline]
    pub fn write(&mut self, array: Array) -> Result<&mut [f64]> {
        if let Array::Column(column) = array {
            self.kept = self.kept.and(Columns::of(&[column]));
        }
        let (slot, length) = self.slot(array);
        slot.write(length)
    }

    /// Copies each learner's `entries` of an array to `out`, learner after learner.
    pub fn export(&mut self, array: Array, entries: std::ops::Range<usize>, out: &mut [f64]) -> Result<()> {
        let (shape, values) = (self.shape, self.read(array)?);
        for (member, out) in out.chunks_exact_mut(entries.len()).take(shape.members).enumerate() {
            let source = &values[shape.start(array, member) + entries.start * shape.lanes..];
            copy_strided(out, 1, source, shape.lanes, entries.len());
        }
        Ok(())
    }

    /// The reverse of [`Table::export`].
    pub fn import(&mut self, array: Array, entries: std::ops::Range<usize>, source: &[f64]) -> Result<()> {
        let (shape, values) = (self.shape, self.write(array)?);
        for place in 0..shape.groups() * shape.lanes {
            let out = &mut values[shape.start(array, place) + entries.start * shape.lanes..];
            copy_strided(
                out,
                shape.lanes,
                &source[place.min(shape.members - 1) * entries.len()..],
                1,
                entries.len(),
            );
        }
        Ok(())
    }

    fn arrays(&self) -> impl Iterator<Item = Array> + use<> {
        let nodes = (self.shape.nodes > 0).then_some(Array::Nodes);
        self.kept.iter().map(Array::Column).chain([Array::Numbers]).chain(nodes)
    }

    /// An empty table like this one, for another number of learners.
    pub fn blank(&self, members: usize, lanes: usize) -> Result<Self> {
        Self::new(Shape { members, lanes, ..self.shape }, self.kept)
    }

    /// Copies learners from a table of the same kind: each pair is a place here, and one there.
    pub fn copy_members(
        &mut self,
        source: &mut Self,
        pairs: impl Iterator<Item = (usize, usize)> + Clone,
    ) -> Result<()> {
        let (here, there) = (self.shape, source.shape);
        // Everything that can fail comes first.
        self.arrays().try_for_each(|array| source.read(array).and(self.write(array)).map(drop))?;
        for array in self.arrays() {
            let (values, source) = (self.write(array)?, source.read(array)?);
            for (to, from) in pairs.clone() {
                let end = if to + 1 == here.members { here.groups() * here.lanes } else { to + 1 };
                for place in to..end {
                    let (out, source) =
                        (&mut values[here.start(array, place)..], &source[there.start(array, from)..]);
                    copy_strided(
                        out,
                        here.lanes,
                        source,
                        there.lanes,
                        here.entries(array).min(there.entries(array)),
                    );
                }
            }
        }
        Ok(())
    }

    /// Makes every learner a copy of the first of another table. Columns of zeros still take no memory.
    pub fn fill_from(&mut self, source: &mut Self) -> Result<()> {
        let (here, there) = (self.shape, source.shape);
        for array in self.arrays() {
            if matches!(source.slot(array).0, Slot::Blank) {
                continue;
            }
            let (values, source, stride) = (self.write(array)?, source.read(array)?, here.stride(array));
            for lane in 0..here.lanes {
                copy_strided(&mut values[lane..], here.lanes, source, there.lanes, here.entries(array));
            }
            (1..here.groups()).for_each(|group| values.copy_within(..stride, group * stride));
        }
        Ok(())
    }

    /// Takes on the state of a table of the same shape, in the memory that this one has.
    pub fn copy_from(&mut self, source: &mut Self) -> Result<()> {
        self.arrays().try_for_each(|array| {
            match source.slot(array).0 {
                Slot::Blank => self.write(array)?.fill(0.0),
                _ => self.write(array)?.copy_from_slice(source.read(array)?),
            }
            Ok(())
        })
    }

    /// Lends all the groups, with those of the kept columns that are asked for.
    #[inline(always)]
    pub fn lend(&mut self, reads: Columns, writes: Columns) -> Result<Section<'_>> {
        let (shape, groups) = (self.shape, self.shape.groups());
        let length = groups * shape.stride(ANY_COLUMN);
        let mut columns = View::new(if shape.lanes == 1 { length } else { length / WIDEST }, shape.lanes);
        let (mut slots, mut passed) = (self.columns.iter_mut(), 0);
        for column in Columns(self.kept.0 & reads.and(writes).0).iter() {
            let Some(slot) = slots.nth(column.0 - passed) else { break };
            passed = column.0 + 1;
            if writes.contains(column) {
                columns.write(column, slot.write(length)?);
            } else {
                columns.read(column, slot.read(length)?);
            }
        }
        let numbers = self.numbers.write(groups * shape.stride(Array::Numbers))?;
        let nodes =
            if shape.nodes > 0 { self.nodes.write(groups * shape.stride(Array::Nodes))? } else { &mut [] };
        Ok(Section { shape, groups: 0..groups, columns, numbers, nodes })
    }
}

impl Section<'_> {
    /// The learners in one of the groups.
    #[inline(always)]
    pub fn members_of(&self, group: usize) -> std::ops::Range<usize> {
        group * self.shape.lanes..((group + 1) * self.shape.lanes).min(self.shape.members)
    }

    /// The columns, numbers and nodes of one of these groups.
    #[inline(always)]
    pub fn group(&mut self, group: usize) -> (View<'_>, &mut [f64], &mut [f64]) {
        let (shape, index) = (self.shape, group - self.groups.start);
        let [columns, numbers, nodes] =
            [shape.stride(ANY_COLUMN), shape.stride(Array::Numbers), shape.stride(Array::Nodes)];
        (
            self.columns.window(index * columns, shape.width * shape.lanes),
            &mut self.numbers[index * numbers..][..numbers],
            &mut self.nodes[index * nodes..][..nodes],
        )
    }

    /// Takes the first `count` groups out of this section, or as many as there are.
    pub fn split_off(&mut self, count: usize) -> Self {
        let (shape, start, count) = (self.shape, self.groups.start, count.min(self.groups.len()));
        self.groups.start += count;
        Self {
            shape,
            groups: start..start + count,
            columns: self.columns.split_off(count * shape.stride(ANY_COLUMN)),
            numbers: self.numbers.split_off_mut(..count * shape.stride(Array::Numbers)).unwrap_or_default(),
            nodes: self.nodes.split_off_mut(..count * shape.stride(Array::Nodes)).unwrap_or_default(),
        }
    }
}

#[inline]
pub fn copy_strided(out: &mut [f64], out_step: usize, source: &[f64], source_step: usize, count: usize) {
    if out_step == 1 && source_step == 1 && count > WIDEST {
        return out[..count].copy_from_slice(&source[..count]);
    }
    for entry in 0..count {
        out[entry * out_step] = source[entry * source_step];
    }
}
