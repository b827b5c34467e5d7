//! What is found out once for each program, and so is shared with its forks.

use core::ffi::CStr;
use core::ptr::null_mut;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};

use crate::layout::{SETTINGS_NAME, Settings};
use crate::modules::Object;
use crate::system::{Descriptor, Text, keeping_errno};
use crate::thread::Thread;
use crate::{next, operators};

/// `record` keeps its folder's path much shorter than this.
pub type Path = Text<320>;

static IS_DONE: AtomicBool = AtomicBool::new(false);
static SAMPLE_PERIOD: AtomicUsize = AtomicUsize::new(0);
static SETTINGS: AtomicPtr<Settings> = AtomicPtr::new(null_mut());

/// Every entry point calls this, since other libraries allocate before our constructor runs. The
/// first call comes before there is a second thread, as making one allocates.
#[inline(always)]
pub fn ensure() {
    if !IS_DONE.load(Acquire) {
        run();
    }
}

#[cold]
fn run() {
    next::find_all();
    IS_DONE.store(true, Release);
    keeping_errno(|| {
        Thread::current().while_busy(operators::find_all);
        map_settings();
    });
}

fn map_settings() -> Option<()> {
    let path = Path::of(&[folder(), SETTINGS_NAME.as_bytes()])?;
    let file = Descriptor::open(path.as_c_str(), libc::O_RDWR)?;
    let settings = file.map_shared(size_of::<Settings>()).ok()?.cast::<Settings>();
    // SAFETY: `record` wrote the file, and nobody changes this field.
    SAMPLE_PERIOD.store(unsafe { (*settings.as_ptr()).sample_period } as usize, Relaxed);
    SETTINGS.store(settings.as_ptr(), Release);
    Some(())
}

/// The path by which this library was loaded.
pub fn library() -> &'static CStr {
    Object::at(library as *const () as u64).map(|object| object.name()).unwrap_or_default()
}

/// The recording's folder, with a slash at its end.
pub fn folder() -> &'static [u8] {
    let library = library().to_bytes();
    let name = library.rsplit(|byte| *byte == b'/').next().unwrap_or_default();
    let folder = &library[..library.len() - name.len()];
    folder.strip_suffix(crate::exec::ADDED_MARK).unwrap_or(folder)
}

/// 0 if every block is counted.
#[inline(always)]
pub fn sample_period() -> usize {
    SAMPLE_PERIOD.load(Relaxed)
}

/// The counters that all processes of the recording share.
pub struct Counters {
    pub files: &'static AtomicU64,
    pub lost_processes: &'static AtomicU64,
    is_over: &'static AtomicU64,
}

/// `None` if the recording has ended, or is another user's.
pub fn counters() -> Option<Counters> {
    let settings = SETTINGS.load(Acquire);
    // SAFETY: the file stays mapped, and these fields are only changed through atomics.
    (!settings.is_null()).then(|| unsafe {
        Counters {
            files: AtomicU64::from_ptr(&raw mut (*settings).files),
            lost_processes: AtomicU64::from_ptr(&raw mut (*settings).lost_processes),
            is_over: AtomicU64::from_ptr(&raw mut (*settings).is_over),
        }
    })
}

/// Whether the recorded command has ended.
pub fn is_over() -> bool {
    counters().is_none_or(|counters| counters.is_over.load(Relaxed) != 0)
}
