//! Takes raw profiles apart and builds new ones, sharing no code with the product.

/// Byte offsets in a block of statistics.
pub const ALLOC_COUNT: usize = 0;
pub const TOTAL_SIZE: usize = 28;
pub const ALLOC_TIMESTAMP: usize = 44;

#[derive(Clone)]
pub struct Context {
    pub addresses: Vec<u64>,
    pub statistics: [u8; 132],
    /// As stored: version 5 packs each counter.
    pub histogram: Vec<u64>,
}

impl Context {
    pub fn set(&mut self, offset: usize, bytes: &[u8]) {
        self.statistics[offset..][..bytes.len()].copy_from_slice(bytes);
    }

    pub fn total_size(&self) -> u64 {
        word(&self.statistics, TOTAL_SIZE)
    }
}

#[derive(Clone)]
pub struct Raw {
    pub version: u64,
    pub segments: Vec<u8>,
    pub contexts: Vec<Context>,
}

pub fn word(bytes: &[u8], at: usize) -> u64 {
    u64::from_le_bytes(bytes[at..at + 8].try_into().unwrap())
}

pub fn words(values: impl IntoIterator<Item = u64>) -> Vec<u8> {
    values.into_iter().flat_map(u64::to_le_bytes).collect()
}

impl Raw {
    /// Of one dump of version 4 or 5, without histograms.
    pub fn parse(file: &[u8]) -> Self {
        let [segments, blocks, stacks] = [24, 32, 40].map(|at| word(file, at) as usize);
        let mut by_id = std::collections::HashMap::new();
        let mut at = stacks + 8;
        for _ in 0..word(file, stacks) {
            let depth = word(file, at + 8) as usize;
            by_id.insert(
                word(file, at),
                (0..depth).map(|i| word(file, at + 16 + 8 * i)).collect::<Vec<_>>(),
            );
            at += 16 + 8 * depth;
        }
        let context = |at: usize| Context {
            addresses: by_id[&word(file, at)].clone(),
            statistics: file[at + 8..at + 140].try_into().unwrap(),
            histogram: Vec::new(),
        };
        let contexts =
            (0..word(file, blocks) as usize).map(|i| context(blocks + 8 + 152 * i)).collect();
        Self { version: word(file, 8), segments: file[segments..blocks].to_vec(), contexts }
    }

    /// Keeps just the context that allocated this many bytes.
    pub fn only(mut self, total_size: u64) -> Self {
        self.contexts.retain(|context| context.total_size() == total_size);
        assert_eq!(self.contexts.len(), 1);
        self
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut blocks = words([self.contexts.len() as u64]);
        let mut stacks = blocks.clone();
        for (id, context) in (1..).zip(&self.contexts) {
            stacks.extend(words([id, context.addresses.len() as u64]));
            stacks.extend(words(context.addresses.iter().copied()));
            blocks.extend(words([id]));
            blocks.extend(context.statistics);
            if self.version >= 4 {
                blocks.extend((context.histogram.len() as u32).to_le_bytes());
                blocks.extend([0xAA; 8]);
                for counter in &context.histogram {
                    blocks.extend(&counter.to_le_bytes()[..if self.version == 4 { 8 } else { 2 }]);
                }
            }
        }
        blocks.resize(blocks.len().next_multiple_of(8), 0xEE);
        let blocks_at = 48 + self.segments.len() as u64;
        let stacks_at = blocks_at + blocks.len() as u64;
        let header = words([
            0xFF6D_7072_6F66_7281,
            self.version,
            stacks_at + stacks.len() as u64,
            48,
            blocks_at,
            stacks_at,
        ]);
        [header, self.segments.clone(), blocks, stacks].concat()
    }
}
