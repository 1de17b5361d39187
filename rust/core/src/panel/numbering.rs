//! Numbers keys in the order in which they first appear.

use std::hash::Hash;

use foldhash::HashMap;

use crate::error::{Error, Result};
use crate::memory;

struct Numbering<K> {
    numbers: HashMap<K, usize>,
    /// Each key, with the number of the one that followed it last time.
    keys: Vec<(K, usize)>,
    previous: usize,
}

impl<K: Copy + Eq + Hash> Numbering<K> {
    fn new() -> Self {
        Self { numbers: HashMap::default(), keys: Vec::new(), previous: 0 }
    }

    /// A sorted frame repeats a key or a cycle of keys, so most rows need no hashing.
    #[inline(always)]
    fn number(&mut self, key: K) -> Result<usize> {
        let Some(&(_, guess)) = self.keys.get(self.previous) else { return self.add(key) };
        let number = if self.keys[guess].0 == key {
            guess
        } else {
            let number = self.numbers.get(&key).copied().map_or_else(|| self.add(key), Ok)?;
            self.keys[self.previous].1 = number;
            number
        };
        self.previous = number;
        Ok(number)
    }

    fn add(&mut self, key: K) -> Result<usize> {
        let number = self.keys.len();
        self.numbers.try_reserve(1).map_err(|_| Error::OutOfMemory(6 * number as u128))?;
        memory::reserve(&mut self.keys, 1)?;
        self.numbers.insert(key, number);
        self.keys.push((key, number));
        Ok(number)
    }

    /// Writes each key's number to `out`, and returns the rows in which new ones first appear.
    fn fill(&mut self, keys: impl Iterator<Item = K>, out: &mut [i64]) -> Result<Vec<i64>> {
        let mut firsts = Vec::new();
        for ((row, key), out) in (0..).zip(keys).zip(out) {
            let next = self.keys.len();
            *out = self.number(key)? as i64;
            if self.keys.len() > next {
                memory::reserve(&mut firsts, 1)?;
                firsts.push(row);
            }
        }
        Ok(firsts)
    }
}

/// Writes each pair's number to `out`, and returns the first row of each pair that is not `known`.
pub fn number_pairs(known: &[[i64; 2]], lefts: &[i64], rights: &[i64], out: &mut [i64]) -> Result<Vec<i64>> {
    let mut numbering = Numbering::new();
    known.iter().try_for_each(|&[left, right]| numbering.add((left, right)).map(drop))?;
    numbering.fill(lefts.iter().copied().zip(rights.iter().copied()), out)
}

/// The same for texts as Arrow holds them: `bytes` cut at the `offsets`.
pub fn number_texts(offsets: &[i64], bytes: &[u8], out: &mut [i64]) -> Result<Vec<i64>> {
    let text = |ends: &[i64]| bytes.get(ends[0] as usize..ends[1] as usize).unwrap_or_default();
    Numbering::new().fill(offsets.windows(2).map(text), out)
}
