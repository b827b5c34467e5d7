//! Steps from a frame to its caller's on x86-64, by the tables in `.eh_frame`.
//!
//! A table's row is reduced to a small [`Rule`] that can be cached. Only the stack pointer and the
//! frame pointer are followed, which is all that compilers' code needs.
//!
//! The reader of `perf.data` compiles this file too.

use gimli::{
    BaseAddresses, CfaRule, EhFrame, EhFrameHdr, EndianSlice, Evaluation, EvaluationResult,
    EvaluationStorage, FrameDescriptionEntry, LittleEndian, Piece, Register, RegisterRule,
    UnwindContext, UnwindContextStorage, UnwindExpression, UnwindSection, UnwindTableRow, Value,
    X86_64,
};

pub type Bytes<'a> = EndianSlice<'a, LittleEndian>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Registers {
    /// Within the frame's call, or the instruction that a signal interrupted.
    pub address: u64,
    pub sp: u64,
    pub bp: u64,
}

/// How to find the caller's stack pointer, which DWARF calls the CFA, and its frame pointer.
#[derive(Clone, Copy)]
pub struct Rule {
    cfa: Cfa,
    saved_bp: SavedBp,
    /// DWARF's number of the register, for [`Cfa::Other`].
    register: u16,
    cfa_offset: i32,
    /// Added to what was read, for [`Cfa::AtSp`] and [`Cfa::AtBp`].
    cfa_addend: i32,
    bp_offset: i32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum Cfa {
    NoCaller = 0,
    /// A register plus the offset.
    Sp,
    Bp,
    /// The word at a register plus the offset, as in a function that aligns its stack.
    AtSp,
    AtBp,
    /// Another register plus the offset, which takes [`Rule::with_register`].
    Other,
    /// The kernel has saved all registers on the stack.
    SignalFrame,
    /// No table says, but the code may keep a frame pointer.
    Guess,
}

/// What the offset of the saved frame pointer is from.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
enum SavedBp {
    Unchanged = 0,
    Cfa,
    Bp,
}

/// A frame pointer that is further from the stack pointer is taken for some other value.
const LARGEST_GUESSED_FRAME: u64 = 1 << 16;

impl Rule {
    const NO_CALLER: Self = Self {
        cfa: Cfa::NoCaller,
        saved_bp: SavedBp::Unchanged,
        register: 0,
        cfa_offset: 0,
        cfa_addend: 0,
        bp_offset: 0,
    };

    /// For code without a table.
    pub const GUESS: Self =
        Self { cfa: Cfa::Guess, saved_bp: SavedBp::Bp, cfa_offset: 16, ..Self::NO_CALLER };

    /// For a function that has pushed so many words since it was called, and changed nothing else.
    pub const fn after_pushes(words: i32) -> Self {
        Self { cfa: Cfa::Sp, cfa_offset: 8 + 8 * words, ..Self::NO_CALLER }
    }

    /// The rule for a frame of which all registers are known, as they are where a sample fell.
    pub fn with_register(self, sp: u64, value_of: impl FnOnce(u16) -> Option<u64>) -> Option<Self> {
        if self.cfa != Cfa::Other {
            return Some(self);
        }
        let cfa = value_of(self.register)?.wrapping_add_signed(self.cfa_offset.into());
        Some(Self { cfa: Cfa::Sp, cfa_offset: cfa.checked_sub(sp)?.try_into().ok()?, ..self })
    }

    pub fn is_signal_frame(&self) -> bool {
        self.cfa == Cfa::SignalFrame
    }

    /// Whether a step reads only the return address, and perhaps a saved frame pointer.
    pub fn is_plain(&self) -> bool {
        matches!(self.cfa, Cfa::Sp | Cfa::Bp) && self.saved_bp != SavedBp::Bp
    }

    /// Whether a step depends on the frame pointer.
    pub fn reads_bp(&self) -> bool {
        matches!(self.cfa, Cfa::Bp | Cfa::AtBp | Cfa::Guess) || self.saved_bp == SavedBp::Bp
    }

    pub fn keeps_bp(&self) -> bool {
        self.saved_bp == SavedBp::Unchanged
    }

    /// Where a plain rule that does not keep the frame pointer finds the caller's.
    pub fn saved_bp_address(&self, callers_sp: u64) -> u64 {
        callers_sp.wrapping_add_signed(self.bp_offset.into())
    }

    /// The caller's registers. `read` gives a word of the stack.
    #[inline(always)]
    pub fn step(
        &self,
        Registers { sp, bp, .. }: Registers,
        mut read: impl FnMut(u64) -> Option<u64>,
    ) -> Option<Registers> {
        let plus = |base: u64, offset: i32| base.wrapping_add_signed(offset.into());
        let cfa = match self.cfa {
            Cfa::Sp => plus(sp, self.cfa_offset),
            Cfa::Bp => plus(bp, self.cfa_offset),
            Cfa::AtSp => plus(read(plus(sp, self.cfa_offset))?, self.cfa_addend),
            Cfa::AtBp => plus(read(plus(bp, self.cfa_offset))?, self.cfa_addend),
            Cfa::Guess if bp.wrapping_sub(sp) < LARGEST_GUESSED_FRAME => plus(bp, self.cfa_offset),
            Cfa::SignalFrame => {
                // Where a `ucontext_t` has these three.
                let [address, sp, bp] = [168, 160, 120].map(|at| read(plus(sp, at)));
                return Some(Registers { address: address?, sp: sp?, bp: bp? });
            }
            Cfa::Guess | Cfa::Other | Cfa::NoCaller => return None,
        };
        let address = read(plus(cfa, -8))?.checked_sub(1)?;
        let bp = match self.saved_bp {
            SavedBp::Unchanged => bp,
            SavedBp::Cfa => read(plus(cfa, self.bp_offset))?,
            // GCC's tables still say this once an epilogue has restored the frame pointer.
            SavedBp::Bp if !(sp..cfa).contains(&plus(bp, self.bp_offset)) => bp,
            SavedBp::Bp => read(plus(bp, self.bp_offset))?,
        };
        Some(Registers { address, sp: cfa, bp })
    }
}

/// A module's tables.
pub struct Tables<'a> {
    /// The bytes from the start of `.eh_frame_hdr`, and their address.
    pub index: &'a [u8],
    pub index_address: u64,
}

impl<'a> Tables<'a> {
    /// The rule for an address. `bytes_from` gives the module's bytes from an address on.
    #[inline(never)]
    pub fn rule(
        &self,
        address: u64,
        bytes_from: impl FnOnce(u64) -> Option<&'a [u8]>,
    ) -> Option<Rule> {
        let bases = BaseAddresses::default().set_eh_frame_hdr(self.index_address);
        let index = EhFrameHdr::new(self.index, LittleEndian).parse(&bases, 8).ok()?;
        let start = index.eh_frame_ptr().direct().ok()?;
        let bases = bases.set_eh_frame(start);
        let section = EhFrame::new(bytes_from(start)?, LittleEndian);
        let entry = index.table()?;
        let entry = entry.fde_for_address(&section, &bases, address, EhFrame::cie_from_offset);
        rule_in(&entry.ok()?, &section, &bases, address)
    }
}

/// The rule for an address, from the entry of its function.
#[inline(always)]
pub fn rule_in<'a>(
    entry: &FrameDescriptionEntry<Bytes<'a>>,
    section: &impl UnwindSection<Bytes<'a>>,
    bases: &BaseAddresses,
    address: u64,
) -> Option<Rule> {
    if entry.is_signal_trampoline() {
        return Some(Rule { cfa: Cfa::SignalFrame, ..Rule::NO_CALLER });
    }
    let mut context = UnwindContext::<usize, Small>::new_in();
    let row = entry.unwind_info_for_address(section, bases, &mut context, address).ok()?;
    let evaluate = |expression: &UnwindExpression<usize>| {
        let program = expression.get(section).ok()?.0;
        evaluate(Evaluation::new_in(program, entry.cie().encoding()), address)
    };
    Some(reduce(row, evaluate).unwrap_or(Rule::NO_CALLER))
}

/// `None` for the outermost frame, and for one that no [`Rule`] describes.
fn reduce(
    row: &UnwindTableRow<usize, Small>,
    evaluate: impl Fn(&UnwindExpression<usize>) -> Option<Term>,
) -> Option<Rule> {
    if row.register(X86_64::RA)? != RegisterRule::Offset(-8) {
        return None;
    }
    let term = match row.cfa() {
        CfaRule::RegisterAndOffset { register, offset } => {
            Term { register: *register, offset: (*offset).try_into().ok()?, after_read: None }
        }
        CfaRule::Expression(expression) => evaluate(expression)?,
    };
    let cfa = match (term.register, term.after_read) {
        (X86_64::RSP, None) => Cfa::Sp,
        (X86_64::RBP, None) => Cfa::Bp,
        (X86_64::RSP, Some(_)) => Cfa::AtSp,
        (X86_64::RBP, Some(_)) => Cfa::AtBp,
        (_, None) => Cfa::Other,
        _ => return None,
    };
    let (saved_bp, bp_offset) = match row.register(X86_64::RBP) {
        Some(RegisterRule::Offset(offset)) => (SavedBp::Cfa, offset.try_into().ok()?),
        Some(RegisterRule::Expression(expression)) => match evaluate(&expression)? {
            Term { register: X86_64::RBP, offset, after_read: None } => (SavedBp::Bp, offset),
            _ => return None,
        },
        _ => (SavedBp::Unchanged, 0),
    };
    let cfa_addend = term.after_read.unwrap_or(0);
    let register = term.register.0;
    Some(Rule { cfa, saved_bp, register, cfa_offset: term.offset, cfa_addend, bp_offset })
}

/// A register plus an offset, or the word at that address plus a second offset.
struct Term {
    register: Register,
    offset: i32,
    after_read: Option<i32>,
}

/// Runs an expression on made-up values, which the result then shows.
#[inline(never)]
fn evaluate(mut evaluation: Evaluation<Bytes<'_>, Small>, address: u64) -> Option<Term> {
    const REGISTER: u64 = 1 << 60;
    const READ: u64 = 2 << 60;
    let distance = |value: u64, from: u64| i32::try_from(value.wrapping_sub(from) as i64).ok();
    let mut base = None;
    let mut read_at = None;
    // An expression can loop.
    evaluation.set_max_iterations(100);
    let mut state = evaluation.evaluate();
    loop {
        state = match state.ok()? {
            EvaluationResult::Complete => break,
            EvaluationResult::RequiresRegister { register: X86_64::RA, .. } => {
                evaluation.resume_with_register(Value::Generic(address))
            }
            EvaluationResult::RequiresRegister { register, .. } if base.is_none() => {
                base = Some(register);
                evaluation.resume_with_register(Value::Generic(REGISTER))
            }
            EvaluationResult::RequiresMemory { address, .. } if read_at.is_none() => {
                read_at = Some(address);
                evaluation.resume_with_memory(Value::Generic(READ))
            }
            _ => return None,
        };
    }
    let result = evaluation.value_result()?.to_u64(u64::MAX).ok()?;
    let after_read = match read_at {
        Some(_) => Some(distance(result, READ)?),
        None => None,
    };
    Some(Term {
        register: base?,
        offset: distance(read_at.unwrap_or(result), REGISTER)?,
        after_read,
    })
}

/// Room for what compilers write, small enough for the stack of any thread.
struct Small;

impl UnwindContextStorage<usize> for Small {
    type Rules = [(Register, RegisterRule<usize>); 18];
    type Stack = [UnwindTableRow<usize, Self>; 3];
}

impl<'a> EvaluationStorage<Bytes<'a>> for Small {
    type Stack = [Value; 8];
    type ExpressionStack = [(Bytes<'a>, Bytes<'a>); 1];
    type Result = [Piece<Bytes<'a>>; 1];
}
