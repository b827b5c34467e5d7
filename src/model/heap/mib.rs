//! The statistics of one allocation context (LLVM's "MemInfoBlock"), and how they merge.
//!
//! A field that the source lacks is absent, which is not 0: a density of 0 means cold.
//! Values are 64 bits wide whatever their width in a file, and sums saturate.

/// How a field of a later block is merged into an earlier one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum MergeRule {
    Sum,
    Min,
    Max,
    First,
    Last,
}

macro_rules! fields {
    ($($name:ident $column:literal $bytes:literal $fold:ident,)*) => {
        /// A statistic. LLVM's come first, in its order and under its names.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($name,)* }

        impl Field {
            pub const ALL: [Self; FIELD_COUNT] = [$(Self::$name,)*];

            pub fn name(self) -> &'static str {
                match self { $(Self::$name => stringify!($name),)* }
            }

            /// The name in SQL.
            pub fn column(self) -> &'static str {
                match self { $(Self::$name => $column,)* }
            }

            /// The width in LLVM's files, in bytes.
            pub const fn width(self) -> usize {
                match self { $(Self::$name => $bytes,)* }
            }

            fn merge_rule(self) -> MergeRule {
                match self { $(Self::$name => MergeRule::$fold,)* }
            }
        }
    };
}

/// 10 accesses per byte and second, in hundredths: far from both cold and hot.
pub const NOT_COLD_DENSITY: u64 = 1000;

pub const FIELD_COUNT: usize = 29;
/// How many of the fields LLVM's files have. The rest come from other profilers.
pub const LLVM_FIELD_COUNT: usize = 25;

fields! {
    AllocCount "alloc_count" 4 Sum,
    TotalAccessCount "total_access_count" 8 Sum,
    MinAccessCount "min_access_count" 8 Min,
    MaxAccessCount "max_access_count" 8 Max,
    TotalSize "total_size" 8 Sum,
    MinSize "min_size" 4 Min,
    MaxSize "max_size" 4 Max,
    AllocTimestamp "alloc_timestamp" 4 Last,
    DeallocTimestamp "dealloc_timestamp" 4 Last,
    TotalLifetime "total_lifetime" 8 Sum,
    MinLifetime "min_lifetime" 4 Min,
    MaxLifetime "max_lifetime" 4 Max,
    AllocCpuId "alloc_cpu_id" 4 Last,
    DeallocCpuId "dealloc_cpu_id" 4 Last,
    NumMigratedCpu "num_migrated_cpu" 4 Sum,
    NumLifetimeOverlaps "num_lifetime_overlaps" 4 Sum,
    NumSameAllocCpu "num_same_alloc_cpu" 4 Sum,
    NumSameDeallocCpu "num_same_dealloc_cpu" 4 Sum,
    DataTypeId "data_type_id" 8 First,
    TotalAccessDensity "total_access_density" 8 Sum,
    MinAccessDensity "min_access_density" 4 Min,
    MaxAccessDensity "max_access_density" 4 Max,
    TotalLifetimeAccessDensity "total_lifetime_access_density" 8 Sum,
    MinLifetimeAccessDensity "min_lifetime_access_density" 4 Min,
    MaxLifetimeAccessDensity "max_lifetime_access_density" 4 Max,
    PeakBytes "peak_bytes" 8 Sum,
    LiveBytes "live_bytes" 8 Sum,
    LiveCount "live_count" 8 Sum,
    TemporaryCount "temporary_count" 8 Sum,
}

impl Field {
    pub const LLVM: [Self; LLVM_FIELD_COUNT] = *Self::ALL.first_chunk().unwrap();

    /// Whether merging adds it up, and so a weight multiplies it.
    pub fn is_summed(self) -> bool {
        self.merge_rule() == MergeRule::Sum
    }

    /// The largest value that LLVM's files can hold.
    pub fn max_in_file(self) -> u64 {
        u64::MAX >> (64 - 8 * self.width())
    }
}

/// A set of fields; it iterates in LLVM's order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FieldSet(u32);

impl FieldSet {
    pub const ALL: Self = Self::first(FIELD_COUNT);
    pub const LLVM: Self = Self::first(LLVM_FIELD_COUNT);
    /// What the compiler needs in order to classify a context.
    pub const ESSENTIAL: Self = Self::of(&[
        Field::AllocCount,
        Field::TotalSize,
        Field::TotalLifetime,
        Field::TotalLifetimeAccessDensity,
    ]);

    /// The fields that only an instrumented program can measure.
    pub const ACCESSES: Self = Self::of(&[
        Field::TotalAccessCount,
        Field::MinAccessCount,
        Field::MaxAccessCount,
        Field::TotalAccessDensity,
        Field::MinAccessDensity,
        Field::MaxAccessDensity,
        Field::TotalLifetimeAccessDensity,
        Field::MinLifetimeAccessDensity,
        Field::MaxLifetimeAccessDensity,
    ]);

    pub const fn first(count: usize) -> Self {
        Self((1 << count) - 1)
    }

    pub const fn of(fields: &[Field]) -> Self {
        match fields {
            [] => Self(0),
            [field, rest @ ..] => Self(1 << *field as u32 | Self::of(rest).0),
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }

    pub fn intersection(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }

    pub fn bits(self) -> u32 {
        self.0
    }

    pub fn from_bits(bits: u32) -> Self {
        Self(bits).intersection(Self::ALL)
    }

    pub fn contains(self, field: Field) -> bool {
        self.0 >> field as u32 & 1 == 1
    }

    pub fn len(self) -> usize {
        self.0.count_ones() as usize
    }

    pub fn iter(self) -> impl Iterator<Item = Field> {
        let mut rest = self.0;
        // A range has a known length, which lets `collect` and `extend` allocate once.
        (0..self.len()).map(move |_| {
            let field = Field::ALL[rest.trailing_zeros() as usize];
            // This clears the lowest bit that is set.
            rest &= rest - 1;
            field
        })
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Mib {
    present: FieldSet,
    values: [u64; FIELD_COUNT],
}

impl Mib {
    /// A block that has each of LLVM's fields.
    pub fn of_llvm_fields(llvm_values: [u64; LLVM_FIELD_COUNT]) -> Self {
        let mut values = [0; FIELD_COUNT];
        values[..LLVM_FIELD_COUNT].copy_from_slice(&llvm_values);
        Self { present: FieldSet::LLVM, values }
    }

    /// The values, if it has just the fields of LLVM.
    pub fn as_llvm_fields(&self) -> Option<&[u64; LLVM_FIELD_COUNT]> {
        self.values.first_chunk().filter(|_| self.present == FieldSet::LLVM)
    }

    pub fn fields(&self) -> FieldSet {
        self.present
    }

    /// The fields whose values need more than 32 bits.
    pub fn wide_fields(&self) -> FieldSet {
        // Such values are rare, and testing all fields at once is faster.
        if self.values.iter().fold(0, |all, value| all | value) <= u32::MAX.into() {
            return FieldSet::default();
        }
        let wide = self.present.iter().filter(|&field| self.or_zero(field) > u32::MAX.into());
        FieldSet(wide.map(|field| 1 << field as u32).sum())
    }

    pub fn get(&self, field: Field) -> Option<u64> {
        self.present.contains(field).then(|| self.or_zero(field))
    }

    /// The value, or 0 if it is absent, which is how LLVM reads it.
    pub fn or_zero(&self, field: Field) -> u64 {
        self.values[field as usize]
    }

    pub fn set(&mut self, field: Field, value: u64) {
        self.present.0 |= 1 << field as u32;
        self.values[field as usize] = value;
    }

    /// `None` makes the field absent.
    #[inline]
    pub fn put(&mut self, field: Field, value: Option<u64>) {
        match value {
            Some(value) => self.set(field, value),
            None => self.remove(FieldSet::of(&[field])),
        }
    }

    pub fn remove(&mut self, fields: FieldSet) {
        self.present.0 &= !fields.0;
        for field in fields.iter() {
            self.values[field as usize] = 0;
        }
    }

    /// Merges in the statistics of `later` allocations.
    ///
    /// Timestamps, CPU ids and the three counters that compare neighbours depend on the
    /// order of merging. No other field does.
    pub fn merge(&mut self, later: &Self) {
        let neighbour_counts = self.compare_with_next(later);
        // A density summed over only some of the allocations would look colder than it is.
        let in_only_one = FieldSet(self.present.0 ^ later.present.0);
        let partial = in_only_one.intersection(FieldSet::of(&[Field::TotalLifetimeAccessDensity]));
        for field in later.present.iter() {
            let new = later.or_zero(field);
            let merged = self.get(field).map_or(new, |old| match field.merge_rule() {
                MergeRule::Sum => old.saturating_add(new),
                MergeRule::Min => old.min(new),
                MergeRule::Max => old.max(new),
                MergeRule::First => old,
                MergeRule::Last => new,
            });
            self.set(field, merged);
        }
        self.count(neighbour_counts, 1);
        self.remove(partial);
    }

    /// Changes the block to what merging `times` copies of it would give.
    pub fn repeat(&mut self, times: u64) {
        let neighbour_counts = self.compare_with_next(self);
        for field in self.present.iter().filter(|field| field.merge_rule() == MergeRule::Sum) {
            self.set(field, self.or_zero(field).saturating_mul(times));
        }
        self.count(neighbour_counts, times.saturating_sub(1));
    }

    /// Which neighbour counters go up when `next` follows this block.
    fn compare_with_next(&self, next: &Self) -> [(Field, bool); 3] {
        use Field::*;
        let same = |field| self.get(field).is_some() && self.get(field) == next.get(field);
        let overlaps = next.get(AllocTimestamp).zip(self.get(DeallocTimestamp));
        [
            (NumLifetimeOverlaps, overlaps.is_some_and(|(born, freed)| born < freed)),
            (NumSameAllocCpu, same(AllocCpuId)),
            (NumSameDeallocCpu, same(DeallocCpuId)),
        ]
    }

    /// Adds `amount` to each counter that applies and is present.
    fn count(&mut self, counters: [(Field, bool); 3], amount: u64) {
        for (field, applies) in counters {
            if applies && let Some(value) = self.get(field) {
                self.set(field, value.saturating_add(amount));
            }
        }
    }

    /// Supplies a density if the source has none, and says whether it did.
    ///
    /// LLVM reads an absent field as 0, which would make every long-lived context cold.
    pub fn assume_not_cold(&mut self) -> bool {
        let is_absent = !self.present.contains(Field::TotalLifetimeAccessDensity);
        if is_absent {
            let total = self.or_zero(Field::AllocCount).saturating_mul(NOT_COLD_DENSITY);
            self.set(Field::TotalLifetimeAccessDensity, total);
        }
        is_absent
    }

    /// Narrows every value to its width in LLVM's files, and says whether one changed.
    ///
    /// The compiler divides lifetime and density by the count, so the three shrink together.
    pub fn fit_to_file(&mut self) -> bool {
        let is_too_wide = |mib: &Self, field: Field| mib.or_zero(field) > field.max_in_file();
        if !self.present.iter().any(|field| is_too_wide(self, field)) {
            return false;
        }
        if is_too_wide(self, Field::AllocCount) {
            let count = u128::from(self.or_zero(Field::AllocCount));
            for field in [Field::TotalLifetime, Field::TotalLifetimeAccessDensity] {
                if let Some(total) = self.get(field) {
                    self.set(field, (u128::from(total) * u128::from(u32::MAX) / count) as u64);
                }
            }
        }
        for field in self.present.iter() {
            self.set(field, self.or_zero(field).min(field.max_in_file()));
        }
        true
    }
}

#[cfg(test)]
pub mod tests {
    use super::{Field::*, *};

    pub fn mib(values: &[(Field, u64)]) -> Mib {
        let mut mib = Mib::default();
        for &(field, value) in values {
            mib.set(field, value);
        }
        mib
    }

    #[test]
    fn each_field_merges_by_its_rule() {
        let fields = [
            TotalSize,
            MinSize,
            MaxSize,
            AllocTimestamp,
            DeallocTimestamp,
            NumLifetimeOverlaps,
            DataTypeId,
        ];
        let of = |values: [u64; 7]| mib(&fields.into_iter().zip(values).collect::<Vec<_>>());
        let mut merged = of([u64::MAX - 1, 8, 16, 1, 9, 2, 7]);
        merged.merge(&of([5, 4, 12, 5, 6, 3, 8]));
        assert_eq!(merged, of([u64::MAX, 4, 16, 5, 6, 2 + 3 + 1, 7]));
    }

    #[test]
    fn absent_is_not_zero() {
        let mut merged = mib(&[(MinSize, 8), (TotalLifetimeAccessDensity, 1)]);
        merged.merge(&mib(&[(MinLifetime, 3)]));
        assert_eq!(merged, mib(&[(MinSize, 8), (MinLifetime, 3)]));
    }

    #[test]
    fn a_weight_equals_repeated_merging() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..100 {
            let one = mib(&Field::ALL.map(|field| (field, random.u64(..5))));
            let mut merged = one.clone();
            let mut weighted = one.clone();
            merged.merge(&one);
            merged.merge(&one);
            weighted.repeat(3);
            assert_eq!(weighted, merged);
        }
    }

    #[test]
    fn an_overflowing_count_keeps_its_averages() {
        let count = 1 << 40;
        let most = u64::from(u32::MAX);
        let of = |n: u64| {
            mib(&[
                (AllocCount, n),
                (TotalSize, count),
                (TotalLifetime, 7 * n),
                (TotalLifetimeAccessDensity, 3 * n),
            ])
        };
        let mut wide = of(count);
        assert!(wide.fit_to_file());
        assert_eq!(wide, of(most));
        assert!(!wide.fit_to_file());
    }
}
