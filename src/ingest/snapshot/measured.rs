//! Makes a coarse sample run from a snapshot that is not of the heap.

use std::collections::btree_map::Entry;
use std::path::Path;

use super::binaries::{self, Binaries};
use super::frames::{self, Described, LocationInfo};
use crate::error::Result;
use crate::format::snapshot::{NamedFrame, Snapshot, StackValues};
use crate::ingest::profile::{LoadedProfile, RunData};
use crate::model::debug_info::{FunctionInfo, LINE_OFFSET_MASK, RunModule, SourceLine};
use crate::model::ids::{BuildId, Guid};
use crate::model::printed_name::UNKNOWN;
use crate::model::runs::recording::Recording;
use crate::model::sample::amounts::Tags;
use crate::model::sample::event::{DELAY, WAITS};
use crate::model::sample::run::{FirstLines, SampleRun};
use crate::model::sample::{Location, SampleFrame};
use crate::model::time::Time;
use crate::names::recorded_name::{is_mangled, normalize};
use crate::names::symbol::canonical;
use crate::symbolize::Symbolizer;

/// The function of a sample without frames, which still counts in the total.
const NO_STACK: &str = "[no stack]";

pub fn symbolize(
    snapshot: &Snapshot,
    measured: &StackValues,
    path: &Path,
    symbolizer: &mut Symbolizer,
) -> Result<LoadedProfile> {
    let binaries = Binaries::find(snapshot, symbolizer)?;
    let described = frames::describe(snapshot, &binaries, symbolizer);
    let is_program = |module| binaries::is_program(snapshot, module);
    let is_program = Vec::from_iter(snapshot.modules.iter().map(is_program));

    let mut namer = FrameNamer::new(measured, &binaries, symbolizer);
    let chains = described.iter().map(|it| namer.chain(it, it.is_in_program(&is_program)));
    let chains = Vec::from_iter(chains);
    let no_stack = SampleFrame::leaf(namer.function(NO_STACK, &FunctionInfo::default()));
    let mut run = namer.finish();
    run.profile.records.reserve(snapshot.stacks.len());

    let mut frames = Vec::new();
    let mut tag_sets = vec![None; measured.tag_sets.len().max(1)];
    let values = measured.values.chunks(measured.measures.len());
    for (index, (stack, values)) in snapshot.stacks.iter().zip(values).enumerate() {
        if values.iter().all(|value| *value == 0) {
            continue;
        }
        let dropped =
            snapshot.frame_filter.as_ref().map(|_| frames::dropped_depth(stack, &described));
        frames.clear();
        for location in stack[dropped.unwrap_or(0)..].iter().rev() {
            frames.extend_from_slice(&chains[*location as usize]);
        }
        if frames.is_empty() {
            frames.push(no_stack);
        }
        let set = measured.tags.get(index).map_or(0, |set| *set as usize);
        let tags = *tag_sets[set].get_or_insert_with(|| {
            run.amounts.add_tags(measured.tag_sets.get(set).map_or_else(Tags::new, Tags::clone))
        });
        run.add_stack(&mut frames, tags, values);
    }

    let mut program = snapshot.modules.iter().zip(&is_program).filter(|(_, is_it)| **is_it);
    let recorded_id = program.find_map(|(module, _)| module.build_id.as_ref());
    let found_name = binaries.main.as_ref().and_then(|id| symbolizer.module(id)?.name.clone());
    let mapped_name = snapshot.program.as_deref().and_then(frames::file_name);
    let lacks_source =
        |it: &&Described<'_>| matches!(it.known, LocationInfo::Place(..) | LocationInfo::Nothing);
    Ok(LoadedProfile {
        program: found_name.or(mapped_name.clone()),
        started_as: mapped_name,
        build_id: binaries.main.as_ref().or(recorded_id).map(ToString::to_string),
        recording: Recording {
            profiler: Some(snapshot.profiler.to_owned()),
            is_coarse: true,
            event: measured
                .measures
                .first()
                .map(|default| event(default.name(), snapshot, path).to_owned()),
            time: snapshot.taken.map(Time::from),
            process: snapshot.process.clone(),
            is_cut_short: Some(snapshot.is_cut_short),
            ..Recording::default()
        },
        unresolved: described.iter().filter(lacks_source).count() as u64,
        warnings: binaries.warnings.clone(),
        ..LoadedProfile::new(RunData::sample(run))
    })
}

/// The default measure, or which of Go's profiles of waiting this is. Those have the same sample
/// types, but only the stacks of the mutex profile end where a lock is released.
fn event<'a>(measure: &'a str, snapshot: &Snapshot, path: &Path) -> &'a str {
    let [mutex, block] = WAITS;
    let leaves = || {
        let locations = snapshot.stacks.iter().filter_map(|stack| stack.first());
        let frames = locations.filter_map(|it| snapshot.locations[*it as usize].frames.first());
        frames.map(|frame| &*frame.function).filter(|name| {
            ["sync.", "internal/sync.", "runtime."].iter().any(|package| name.starts_with(package))
        })
    };
    let releases = |name: &str| {
        ["Unlock", ".unlock", "._LostContendedRuntimeLock"].iter().any(|end| name.ends_with(end))
    };
    if measure != DELAY {
        measure
    } else if leaves().any(releases) {
        mutex
    } else if leaves().next().is_some() {
        block
    } else {
        // An empty profile has only the name under which Go serves it.
        WAITS.into_iter().find(|name| path.ends_with(name)).unwrap_or(measure)
    }
}

/// Adds the functions of locations to a run.
struct FrameNamer {
    run: SampleRun,
    /// Of the functions that the profile names itself.
    named_lines: FirstLines,
}

impl FrameNamer {
    fn new(measured: &StackValues, binaries: &Binaries, symbolizer: &Symbolizer) -> Self {
        let mut run = SampleRun::of_stacks(measured.measures.clone());
        for id in &binaries.modules {
            if let Some(module) = symbolizer.module(id)
                && run.modules.iter().all(|known| known.build_id != *id)
            {
                let is_own = binaries.main.as_ref() == Some(id) || module.is_named;
                run.modules.push(RunModule {
                    build_id: id.clone(),
                    name: module.name.clone(),
                    is_own,
                });
            }
        }
        Self { run, named_lines: FirstLines::new() }
    }

    /// Outermost first, and never empty.
    fn chain(&mut self, described: &Described<'_>, is_in_program: bool) -> Vec<SampleFrame> {
        let build_id = match described.known {
            LocationInfo::Source(id, _) => Some(id),
            LocationInfo::Place(place, _) => place.build_id,
            LocationInfo::Names(_) | LocationInfo::Nothing => None,
        };
        let found = self.run.modules.iter().find(|module| Some(&module.build_id) == build_id);
        let is_own = is_in_program || found.is_some_and(|module| module.is_own);
        let module_name = described.module.and_then(|module| frames::file_name(&module.path));
        let module_name = module_name.or_else(|| found?.name.clone());
        let library = module_name.clone().filter(|_| !is_own);
        let info = FunctionInfo { is_own, library, ..FunctionInfo::default() };

        let cut = described.cut_frames;
        match described.known {
            LocationInfo::Source(id, chain) => {
                let frames = chain[cut..].iter().rev().map(|frame| {
                    let function = self.function(frame.profiled_name(), &info);
                    // As perf's runs of this build have it, since they share its lines.
                    if let Some(file) = frame.file.clone().filter(|_| frame.line > 0) {
                        let first = SourceLine {
                            file,
                            line: frame.function_line,
                            file_md5: frame.file_md5,
                        };
                        self.run
                            .first_lines
                            .entry(id.clone())
                            .or_default()
                            .entry(function)
                            .or_insert(first);
                    }
                    let offset = frame.line.wrapping_sub(frame.function_line) & LINE_OFFSET_MASK;
                    SampleFrame { function, location: Location { offset, discriminator: 0 } }
                });
                frames.collect()
            }
            LocationInfo::Names(chain) => {
                chain[cut..].iter().rev().map(|frame| self.named_frame(frame, &info)).collect()
            }
            LocationInfo::Place(_, Some(symbol)) => {
                vec![SampleFrame::leaf(self.function(&normalize(symbol), &info))]
            }
            LocationInfo::Place(_, None) | LocationInfo::Nothing => {
                vec![SampleFrame::leaf(self.function(&stand_in(module_name), &info))]
            }
        }
    }

    fn named_frame(&mut self, frame: &NamedFrame, info: &FunctionInfo) -> SampleFrame {
        // Other languages' names may have spaces and brackets that mean something else in C++.
        let is_native = is_mangled(&frame.function) || frame.function.contains("::");
        let function = match is_native {
            true => self.function(&normalize(&frame.function), info),
            false => self.function(&frame.function, info),
        };
        let first = match (self.named_lines.entry(function), &frame.file) {
            (Entry::Occupied(known), _) => known.into_mut(),
            (Entry::Vacant(new), Some(file)) => new.insert(SourceLine {
                file: file.to_string(),
                line: first_line(frame),
                file_md5: None,
            }),
            (Entry::Vacant(_), None) => return SampleFrame::leaf(function),
        };
        // A function has one file. A line in another counts as unknown, which is line 0.
        let line = if frame.file.as_deref() == Some(&first.file) { frame.line } else { 0 };
        let distance = i16::try_from(i64::from(line) - i64::from(first.line)).unwrap_or(0);
        let offset = distance.cast_unsigned().into();
        SampleFrame { function, location: Location { offset, discriminator: 0 } }
    }

    fn function(&mut self, symbol: &str, info: &FunctionInfo) -> Guid {
        let function = self.run.profile.names.add(canonical(symbol));
        let known = self.run.functions.entry(function).or_default();
        *known = std::mem::take(known).or(info);
        function
    }

    /// Lines are stored by build, so the profile's own get a build id that is made up from them.
    fn finish(mut self) -> SampleRun {
        if !self.named_lines.is_empty() {
            let build_id = BuildId::of_content(format!("{:?}", self.named_lines).as_bytes());
            self.run.modules.push(RunModule {
                build_id: build_id.clone(),
                name: None,
                is_own: false,
            });
            self.run.first_lines.insert(build_id, self.named_lines);
        }
        self.run
    }
}

/// Where the offsets of a frame's function count from. Go before 1.20 does not say where a function
/// starts. That is then line 1, or in a very long file a round line that 16 bits can reach from.
fn first_line(frame: &NamedFrame) -> u32 {
    const STEP: u32 = 1 << 14;
    match frame.function_line {
        0 => 1 + frame.line / STEP * STEP,
        line => line,
    }
}

/// As in pprof, all code of a module that has no name is one function.
fn stand_in(module_name: Option<String>) -> String {
    match module_name {
        Some(name) if name.starts_with('[') => name,
        Some(name) => format!("[{name}]"),
        None => UNKNOWN.to_owned(),
    }
}
