//! How many records need each rung of the ladder, in all and for each value of a field.

use std::collections::BTreeMap;

use crate::disorder::MAX_VALUES;

const PAGE: usize = 32;

/// Records by the rung that they need.
#[derive(Debug, Clone)]
pub struct Counts {
    /// To be on time. Only kept where there is a window.
    pub late: Vec<u64>,
    /// Not to be lost: to make their window, or to be on time where there is none.
    pub lost: Vec<u64>,
    /// `lost` again, by partition and then by each breakdown field.
    pub fields: Vec<ByValue>,
}

impl Counts {
    pub fn new(rungs: usize, fields: usize) -> Self {
        let by_value = ByValue { pages_per_value: rungs.div_ceil(PAGE), ..ByValue::default() };
        Self { late: vec![0; rungs], lost: vec![0; rungs], fields: vec![by_value; fields] }
    }

    pub fn clear(&mut self) {
        *self = Self::new(self.late.len(), self.fields.len());
    }
}

/// Most values need few rungs, so counters come a cache line at a time.
#[derive(Debug, Clone, Default)]
pub struct ByValue {
    pages_per_value: usize,
    /// One more than the index of each value's each page, or zero.
    directory: Vec<u32>,
    pages: Vec<[u16; PAGE]>,
    /// What did not fit in the counter of a value and a rung.
    carried: BTreeMap<(usize, usize), u64>,
}

impl ByValue {
    #[inline]
    pub fn record(&mut self, id: u32, rung: usize) {
        let value = (id as usize).min(MAX_VALUES);
        let entry = value * self.pages_per_value + rung / PAGE;
        let page = match self.directory.get(entry) {
            Some(&page) if page > 0 => page as usize,
            _ => self.open(entry),
        };
        let counter = &mut self.pages[page - 1][rung % PAGE];
        *counter = counter.wrapping_add(1);
        if *counter == 0 {
            self.carry(value, rung);
        }
    }

    #[cold]
    fn open(&mut self, entry: usize) -> usize {
        self.directory.resize(self.directory.len().max(entry + 1), 0);
        self.pages.push([0; PAGE]);
        self.directory[entry] = self.pages.len() as u32;
        self.pages.len()
    }

    #[cold]
    fn carry(&mut self, value: usize, rung: usize) {
        *self.carried.entry((value, rung)).or_default() += 1 << u16::BITS;
    }

    /// Each value's id, a rung, and records that need it. A pair may come twice.
    pub fn cells(&self) -> impl Iterator<Item = (usize, usize, u64)> {
        let pages = self.directory.iter().enumerate().filter(|&(_, &page)| page > 0);
        let counted = pages.flat_map(|(entry, &page)| {
            let (value, first_rung) = (entry / self.pages_per_value, entry % self.pages_per_value * PAGE);
            let counters = (first_rung..).zip(self.pages[page as usize - 1]).filter(|&(_, records)| records > 0);
            counters.map(move |(rung, records)| (value, rung, records.into()))
        });
        counted.chain(self.carried.iter().map(|(&(value, rung), &records)| (value, rung, records)))
    }
}
