//! Generates machine code for a kernel.
//!
//! 1. [`analysis`] chooses the narrowest lanes that hold each value.
//! 2. [`selection`] splits each value into vector registers, and asks an [`Isa`] for the instructions.
//! 3. [`allocation`] assigns registers, and has the `Isa` encode the instructions.
//!
//! The code is one loop over whole vectors. Its pages are never writable and executable at once.

mod allocation;
mod analysis;
mod machine;
#[cfg(target_arch = "aarch64")]
mod neon;
mod selection;
#[cfg(target_arch = "x86_64")]
mod x86;

use fearless_simd::Level;
use memmap2::{Mmap, MmapMut};

use super::kernel::{Call, Signature};
use super::memory::Scratch;
use crate::expr::Function;
use crate::{Error, ErrorKind, Result};
use machine::Isa;

/// The arguments are the call's pointers and scalars, the constants, the scratch space and the lane count.
#[cfg(target_arch = "x86_64")]
type EntryPoint = unsafe extern "sysv64" fn(*const *mut u8, *const u64, *const u8, *mut u8, usize);
#[cfg(not(target_arch = "x86_64"))]
type EntryPoint = unsafe extern "C" fn(*const *mut u8, *const u64, *const u8, *mut u8, usize);

type Generator = fn(&Function, &Signature) -> Option<MachineCode>;

/// A way to run kernels that this processor supports.
#[derive(Clone, Copy)]
pub(super) struct InstructionSet {
    name: &'static str,
    generate: Generator,
}

impl InstructionSet {
    /// From the fastest.
    pub fn list_supported() -> impl Iterator<Item = Self> {
        let level = Level::new();
        let all: [(bool, _, Generator); _] = [
            #[cfg(target_arch = "x86_64")]
            (level.as_avx512().is_some(), "avx512", generate::<x86::X86<64>>),
            #[cfg(target_arch = "x86_64")]
            (level.as_avx2().is_some(), "avx2", generate::<x86::X86<32>>),
            #[cfg(target_arch = "aarch64")]
            (level.as_neon().is_some(), "neon", generate::<neon::Neon>),
            (true, "interpreter", |_, _| None),
        ];
        all.into_iter().filter(|entry| entry.0).map(|(_, name, generate)| Self { name, generate })
    }

    /// The one with this name, or the fastest.
    pub fn select(name: Option<&str>) -> Result<Self> {
        Self::list_supported().find(|set| name.is_none_or(|name| set.name == name)).ok_or_else(|| {
            let names: Vec<_> = Self::list_supported().map(Self::name).collect();
            Error::new(
                ErrorKind::Device,
                format!("this processor has no instruction set `{}`", name.unwrap_or_default()),
            )
            .with_help(format!("it has {}", names.join(", ")))
        })
    }

    pub fn name(self) -> &'static str {
        self.name
    }
}

pub(super) struct MachineCode {
    pub lane_count: usize,
    /// The constants, followed by the instructions.
    pages: Mmap,
    entry_offset: usize,
    scratch_bytes: usize,
}

fn generate<I: Isa>(function: &Function, signature: &Signature) -> Option<MachineCode> {
    let (builder, lane_count) = selection::select_instructions::<I>(&analysis::analyse(function, signature), signature);
    let (code, scratch_bytes) = allocation::allocate_and_encode(&builder, signature, lane_count);
    let entry_offset = builder.constants.len();
    let mut pages = MmapMut::map_anon(entry_offset + code.len()).ok()?;
    pages[..entry_offset].copy_from_slice(&builder.constants);
    pages[entry_offset..].copy_from_slice(&code);
    #[cfg(target_arch = "aarch64")]
    dynasmrt::cache_control::synchronize_icache(&pages);
    Some(MachineCode { lane_count, pages: pages.make_exec().ok()?, entry_offset, scratch_bytes })
}

impl MachineCode {
    /// Returns `None` if only the interpreter can run the kernel, or if the system forbids executable memory.
    pub fn generate(function: &Function, signature: &Signature, instruction_set: InstructionSet) -> Option<Self> {
        let is_supported = signature.tables.iter().all(|table| !table.is_large);
        is_supported.then(|| (instruction_set.generate)(function, signature))?
    }

    /// # Safety
    ///
    /// As for [`Code::run`](super::kernel::Code::run).
    #[inline]
    pub unsafe fn run(&self, call: Call, scratch: &mut Scratch) {
        let scratch = scratch.reserve(self.scratch_bytes).as_mut_ptr();
        #[cfg(target_arch = "aarch64")]
        dynasmrt::cache_control::prepare_for_execution(&self.pages);
        // SAFETY: the pages hold a function of this type, in instructions that the processor has. It accesses only its
        // constants, its scratch space and what the call describes.
        unsafe {
            let entry_point: EntryPoint = std::mem::transmute(self.pages.as_ptr().add(self.entry_offset));
            entry_point(call.pointers.as_ptr(), call.scalars.as_ptr(), self.pages.as_ptr(), scratch, call.count);
        }
    }
}
