//! Writes perf.data, as `man perf_event_open` and perf's description of its file lay it out.

pub const KERNEL: u64 = 0xffff_ffff_8100_0000;
pub const KERNEL_ID: [u8; 20] = [0xab; 20];

const LAYOUT_BYTES: u32 = 88;
const IP_TID_TIME: u64 = 0b111;
const CALLCHAIN: u64 = 1 << 5;
const ID: u64 = 1 << 6;
const PERIOD: u64 = 1 << 8;
const BRANCH_STACK: u64 = 1 << 11;
const REGISTERS_AND_STACK: u64 = 0b11 << 12;
/// The frame pointer, the stack pointer, the address, and r10.
const SAMPLED_REGISTERS: u64 = 0b111 << 6 | 1 << 18;
pub const KERNEL_MARK: u64 = -128i64 as u64;
pub const USER_MARK: u64 = -512i64 as u64;
pub const DEFERRED_MARK: u64 = -640i64 as u64;

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn padded(text: &str) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    bytes.resize((text.len() + 1).next_multiple_of(8), 0);
    bytes
}

fn record(kind: u32, flags: u16, body: &[u8]) -> Vec<u8> {
    let header = u64::from(kind) | u64::from(flags) << 32 | (8 + body.len() as u64) << 48;
    [&words(&[header]), body].concat()
}

fn pair(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}

/// Each record has a later time than the one before, unless `time` is set back.
#[derive(Clone, Default)]
pub struct Recording {
    pub events: Vec<&'static str>,
    pub has_branches: bool,
    pub branch_filter: u64,
    /// The room in each sample for a copy of the stack.
    pub stack_bytes: usize,
    /// Only `piped` writes this and the next.
    pub command_line: &'static str,
    /// In nanoseconds since 1970.
    pub wall_clock: Option<u64>,
    pub hertz: u64,
    /// That of the next samples. If it is `None` throughout, samples state none.
    pub period: Option<u64>,
    /// If set, the events are sampled at this period, and not at a frequency.
    pub fixed_period: Option<u64>,
    /// That of the next samples, if it is not their process's first.
    pub thread: Option<u32>,
    pub time: u64,
    pub records: Vec<Vec<u8>>,
    /// The records that give files their build ids.
    pub build_ids: Vec<Vec<u8>>,
}

impl Recording {
    pub fn of(events: &[&'static str]) -> Self {
        Self {
            events: events.to_vec(),
            hertz: 4000,
            period: Some(1),
            time: 1000,
            ..Self::default()
        }
    }

    fn add(&mut self, kind: u32, flags: u16, process: u32, body: &[u8]) {
        self.time += 1;
        let trailer = words(&[pair(process, process), self.time, 1]);
        self.records.push(record(kind, flags, &[body, &trailer].concat()));
    }

    pub fn map(&mut self, process: u32, start: u64, path: &str) {
        self.map_part(process, [start, 0x1000, 0], path);
    }

    pub fn map_part(&mut self, process: u32, [start, size, offset]: [u64; 3], path: &str) {
        let readable_code = pair(5, 2);
        let fields = words(&[pair(process, process), start, size, offset, 0, 0, 0, readable_code]);
        self.add(10, 2, process, &[fields, padded(path)].concat());
    }

    pub fn map_kernel(&mut self) {
        let fields = words(&[pair(u32::MAX, 0), KERNEL, 0x100_0000, KERNEL]);
        self.add(1, 1, u32::MAX, &[fields, padded("[kernel.kallsyms]_text")].concat());
        self.identify("[kernel.kallsyms]", &KERNEL_ID);
    }

    pub fn load_bpf(&mut self, start: u64, name: &str) {
        self.add(17, 0, 0, &[words(&[start, pair(0x100, 1)]), padded(name)].concat());
    }

    pub fn deferred_stack(&mut self, process: u32, cookie: u64, stack: &[u64]) {
        self.add(22, 2, process, &words(&[&[cookie, stack.len() as u64], stack].concat()));
    }

    pub fn fork(&mut self, parent: u32, child: u32) {
        self.add(7, 0, child, &words(&[pair(child, parent), pair(child, parent), self.time]));
    }

    pub fn exec(&mut self, process: u32, name: &str) {
        self.add(3, 1 << 13, process, &[words(&[pair(process, process)]), padded(name)].concat());
    }

    pub fn start_thread(&mut self, process: u32, parent: u32, child: u32) {
        self.add(7, 0, process, &words(&[pair(process, process), pair(child, parent), self.time]));
    }

    pub fn rename(&mut self, process: u32, thread: u32, name: &str) {
        self.add(3, 0, process, &[words(&[pair(process, thread)]), padded(name)].concat());
    }

    pub fn exit(&mut self, process: u32) {
        self.add(4, 0, process, &words(&[pair(process, 1), pair(process, 1), self.time]));
    }

    pub fn lose(&mut self, samples: u64) {
        self.add(2, 0, 0, &words(&[1, samples]));
    }

    pub fn end_round(&mut self) {
        self.records.push(record(68, 0, &[]));
    }

    pub fn identify(&mut self, path: &str, id: &[u8]) {
        let mut body = vec![0xff; 4];
        body.extend(id);
        body.resize(24, 0);
        body.extend((id.len() as u32).to_le_bytes());
        self.build_ids.push(record(67, 1 << 15, &[body, padded(path)].concat()));
    }

    /// `stack` is innermost first, and `branches` newest first.
    pub fn sample(&mut self, event: u64, process: u32, stack: &[u64], branches: &[(u64, u64)]) {
        let (kernel, user) = stack.split_at(stack.partition_point(|address| *address >= KERNEL));
        let chain = [&[KERNEL_MARK], kernel, &[USER_MARK], user].concat();
        self.sample_at(stack[0], event, process, &chain, branches);
    }

    /// `chain` is the stack with its marks.
    pub fn sample_at(
        &mut self,
        address: u64,
        event: u64,
        process: u32,
        chain: &[u64],
        branches: &[(u64, u64)],
    ) {
        self.time += 1;
        let task = pair(process, self.thread.unwrap_or(process));
        let mut fields = vec![address, task, self.time, event + 1];
        fields.extend(self.period);
        fields.push(chain.len() as u64);
        fields.extend(chain);
        if self.has_branches {
            fields.push(branches.len() as u64);
            fields.extend(branches.iter().flat_map(|(from, to)| [*from, *to, 0]));
        }
        self.records.push(record(9, 2, &words(&fields)));
    }

    /// A sample of `--call-graph dwarf`. `kernel` is the kernel's part of its stack.
    pub fn sample_with_copy(
        &mut self,
        process: u32,
        kernel: &[u64],
        [address, sp, bp, r10]: [u64; 4],
        stack: &[u8],
    ) {
        const ABI_64_BIT: u64 = 2;
        let chain = [&[KERNEL_MARK], kernel].concat();
        self.sample_at(*kernel.first().unwrap_or(&address), 0, process, &chain, &[]);
        let mut body = self.records.pop().unwrap().split_off(8);
        body.extend(words(&[ABI_64_BIT, bp, sp, address, r10, self.stack_bytes as u64]));
        body.extend(stack);
        body.extend(vec![0; self.stack_bytes - stack.len()]);
        body.extend(words(&[stack.len() as u64]));
        self.records.push(record(9, 2, &body));
    }

    /// Packs the records into one zstd stream, in pieces that end within records.
    pub fn compressed(&self) -> Self {
        let stream = zstd::encode_all(&self.records.concat()[..], 1).unwrap();
        let records = stream.chunks(50).map(|piece| record(81, 0, piece)).collect();
        Self { records, ..self.clone() }
    }

    fn layout(&self) -> Vec<u8> {
        let fields =
            IP_TID_TIME | CALLCHAIN | ID | if self.has_branches { BRANCH_STACK } else { 0 };
        let fields = fields | self.period.map_or(0, |_| PERIOD);
        let fields = fields | if self.stack_bytes > 0 { REGISTERS_AND_STACK } else { 0 };
        let (software, has_trailers) = (1, 1 << 18);
        let by_frequency = if self.fixed_period.is_some() { 0 } else { 1 << 10 };
        words(&[
            pair(software, LAYOUT_BYTES),
            0,
            self.fixed_period.unwrap_or(self.hertz),
            fields,
            0,
            by_frequency | has_trailers,
            0,
            0,
            0,
            self.branch_filter,
            SAMPLED_REGISTERS,
        ])
    }

    fn event_names(&self) -> Vec<u8> {
        let mut section = words(&[pair(self.events.len() as u32, LAYOUT_BYTES)]);
        for name in &self.events {
            let name = padded(name);
            section.extend([self.layout(), words(&[pair(0, name.len() as u32)]), name].concat());
        }
        section
    }

    pub fn piped(&self) -> Vec<u8> {
        let mut file = [&b"PERFILE2"[..], &words(&[16])].concat();
        for id in 1..=self.events.len() as u64 {
            file.extend(record(64, 0, &[self.layout(), words(&[id])].concat()));
        }
        file.extend(record(80, 0, &[words(&[12]), self.event_names()].concat()));
        let arguments = Vec::from_iter(self.command_line.split_whitespace().map(padded));
        let mut section = [words(&[11]), (arguments.len() as u32).to_le_bytes().to_vec()].concat();
        for argument in arguments {
            section.extend((argument.len() as u32).to_le_bytes());
            section.extend(argument);
        }
        file.extend(record(80, 0, &section));
        if let Some(time) = self.wall_clock {
            file.extend(record(80, 0, &words(&[29, pair(1, 1), time, 1000])));
        }
        [file, self.records.concat(), self.build_ids.concat()].concat()
    }

    /// The file as it is while perf still records.
    pub fn unfinished(&self) -> Vec<u8> {
        let count = self.events.len() as u64;
        let (layouts_at, entry_size) = (104 + 8 * count, u64::from(LAYOUT_BYTES) + 16);
        let data_at = layouts_at + entry_size * count;
        let features = 1 << 2 | 1 << 12;
        let mut file = b"PERFILE2".to_vec();
        file.extend(words(&[104, entry_size, layouts_at, entry_size * count, data_at, 0, 0, 0]));
        file.extend(words(&[features, 0, 0, 0]));
        file.extend(words(&Vec::from_iter(1..=count)));
        for index in 0..count {
            file.extend([self.layout(), words(&[104 + 8 * index, 8])].concat());
        }
        [file, self.records.concat()].concat()
    }

    pub fn finished(&self) -> Vec<u8> {
        let mut file = self.unfinished();
        file[48..56].copy_from_slice(&words(&[self.records.concat().len() as u64]));
        let (ids, names) = (self.build_ids.concat(), self.event_names());
        let (ids_at, ids_size) = (file.len() as u64 + 32, ids.len() as u64);
        let table = words(&[ids_at, ids_size, ids_at + ids_size, names.len() as u64]);
        [file, table, ids, names].concat()
    }
}
