//! Selects x86 instructions for each vector operation.

use iced_x86::Code::{self, *};

use super::X86;
use crate::cpu::jit::machine::Lane::{self, *};
use crate::cpu::jit::machine::{Action, Address, Builder, Constraints, Reg, VectorOp};
use crate::expr::Op;

/// An instruction's code in AVX2 and in AVX-512.
type Codes = [Code; 2];

pub(super) const XOR: Codes = [VEX_Vpxor_ymm_ymm_ymmm256, EVEX_Vpxord_zmm_k1z_zmm_zmmm512b32];
/// For a whole register, a half and a quarter.
pub(super) const LOADS: [Codes; 3] = [
    [VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512],
    [VEX_Vmovups_xmm_xmmm128, EVEX_Vmovups_ymm_k1z_ymmm256],
    [VEX_Vmovq_xmm_xmmm64, EVEX_Vmovups_xmm_k1z_xmmm128],
];
pub(super) const STORES: [Codes; 3] = [
    [VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm],
    [VEX_Vmovups_xmmm128_xmm, EVEX_Vmovups_ymmm256_k1z_ymm],
    [VEX_Vmovq_xmmm64_xmm, EVEX_Vmovups_xmmm128_k1z_xmm],
];
/// For 1, 2, 4 and 8 bytes.
pub(super) const BROADCASTS: [Codes; 4] = [
    [VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8],
    [VEX_Vpbroadcastw_ymm_xmmm16, EVEX_Vpbroadcastw_zmm_k1z_xmmm16],
    [VEX_Vpbroadcastd_ymm_xmmm32, EVEX_Vpbroadcastd_zmm_k1z_xmmm32],
    [VEX_Vpbroadcastq_ymm_xmmm64, EVEX_Vpbroadcastq_zmm_k1z_xmmm64],
];
const PERMUTE: Codes = [VEX_Vpermd_ymm_ymm_ymmm256, EVEX_Vpermd_zmm_k1z_zmm_zmmm512b32];

pub(super) fn select_code<const BYTES: usize>(codes: Codes) -> Code {
    codes[BYTES / 64]
}

#[derive(Clone, Copy)]
pub(in crate::cpu::jit) struct Opcode {
    pub code: Code,
    pub form: Form,
    pub result_bytes: usize,
    pub last_operand_bytes: usize,
    pub immediate: Option<u8>,
}

/// How an instruction's operands are encoded.
#[derive(Clone, Copy)]
pub(in crate::cpu::jit) enum Form {
    /// The result, then the operands.
    Plain,
    /// The result is also the first operand.
    Tied,
    /// The mask is the first operand, and is encoded last.
    Blend,
    /// The result is a mask register, which `expand` turns into a vector.
    Compare {
        expand: Code,
    },
    Load(Address),
    Store(Address),
    Gather(Address),
}

/// The instruction for a lanewise operation, and its immediate operand.
fn find_lanewise(op: Op, lane: Lane) -> (Codes, Option<u8>) {
    let codes = match (op, lane) {
        (Op::And, _) => [VEX_Vpand_ymm_ymm_ymmm256, EVEX_Vpandd_zmm_k1z_zmm_zmmm512b32],
        (Op::Or, _) => [VEX_Vpor_ymm_ymm_ymmm256, EVEX_Vpord_zmm_k1z_zmm_zmmm512b32],
        (Op::Xor, _) => XOR,
        (Op::Add, I8 | U8) => [VEX_Vpaddb_ymm_ymm_ymmm256, EVEX_Vpaddb_zmm_k1z_zmm_zmmm512],
        (Op::Add, I16 | U16) => [VEX_Vpaddw_ymm_ymm_ymmm256, EVEX_Vpaddw_zmm_k1z_zmm_zmmm512],
        (Op::Add, I32 | U32) => [VEX_Vpaddd_ymm_ymm_ymmm256, EVEX_Vpaddd_zmm_k1z_zmm_zmmm512b32],
        (Op::Add, F32) => [VEX_Vaddps_ymm_ymm_ymmm256, EVEX_Vaddps_zmm_k1z_zmm_zmmm512b32_er],
        (Op::Add, F64) => [VEX_Vaddpd_ymm_ymm_ymmm256, EVEX_Vaddpd_zmm_k1z_zmm_zmmm512b64_er],
        (Op::Sub, I8 | U8) => [VEX_Vpsubb_ymm_ymm_ymmm256, EVEX_Vpsubb_zmm_k1z_zmm_zmmm512],
        (Op::Sub, I16 | U16) => [VEX_Vpsubw_ymm_ymm_ymmm256, EVEX_Vpsubw_zmm_k1z_zmm_zmmm512],
        (Op::Sub, I32 | U32) => [VEX_Vpsubd_ymm_ymm_ymmm256, EVEX_Vpsubd_zmm_k1z_zmm_zmmm512b32],
        (Op::Sub, F32) => [VEX_Vsubps_ymm_ymm_ymmm256, EVEX_Vsubps_zmm_k1z_zmm_zmmm512b32_er],
        (Op::Sub, F64) => [VEX_Vsubpd_ymm_ymm_ymmm256, EVEX_Vsubpd_zmm_k1z_zmm_zmmm512b64_er],
        (Op::IntMul, I16 | U16) => [VEX_Vpmullw_ymm_ymm_ymmm256, EVEX_Vpmullw_zmm_k1z_zmm_zmmm512],
        (Op::IntMul, I32) => [VEX_Vpmulld_ymm_ymm_ymmm256, EVEX_Vpmulld_zmm_k1z_zmm_zmmm512b32],
        (Op::Mul, F32) => [VEX_Vmulps_ymm_ymm_ymmm256, EVEX_Vmulps_zmm_k1z_zmm_zmmm512b32_er],
        (Op::Mul, F64) => [VEX_Vmulpd_ymm_ymm_ymmm256, EVEX_Vmulpd_zmm_k1z_zmm_zmmm512b64_er],
        (Op::Div, F32) => [VEX_Vdivps_ymm_ymm_ymmm256, EVEX_Vdivps_zmm_k1z_zmm_zmmm512b32_er],
        (Op::Div, F64) => [VEX_Vdivpd_ymm_ymm_ymmm256, EVEX_Vdivpd_zmm_k1z_zmm_zmmm512b64_er],
        (Op::Sqrt, F32) => [VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er],
        (Op::Sqrt, F64) => [VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er],
        (Op::Fma, F32) => [VEX_Vfmadd231ps_ymm_ymm_ymmm256, EVEX_Vfmadd231ps_zmm_k1z_zmm_zmmm512b32_er],
        (Op::Min, U8) => [VEX_Vpminub_ymm_ymm_ymmm256, EVEX_Vpminub_zmm_k1z_zmm_zmmm512],
        (Op::Min, I16) => [VEX_Vpminsw_ymm_ymm_ymmm256, EVEX_Vpminsw_zmm_k1z_zmm_zmmm512],
        (Op::Min, U16) => [VEX_Vpminuw_ymm_ymm_ymmm256, EVEX_Vpminuw_zmm_k1z_zmm_zmmm512],
        (Op::Min, I32) => [VEX_Vpminsd_ymm_ymm_ymmm256, EVEX_Vpminsd_zmm_k1z_zmm_zmmm512b32],
        (Op::Min, U32) => [VEX_Vpminud_ymm_ymm_ymmm256, EVEX_Vpminud_zmm_k1z_zmm_zmmm512b32],
        (Op::Min, F32) => [VEX_Vminps_ymm_ymm_ymmm256, EVEX_Vminps_zmm_k1z_zmm_zmmm512b32_sae],
        (Op::Min, F64) => [VEX_Vminpd_ymm_ymm_ymmm256, EVEX_Vminpd_zmm_k1z_zmm_zmmm512b64_sae],
        (Op::Max, U8) => [VEX_Vpmaxub_ymm_ymm_ymmm256, EVEX_Vpmaxub_zmm_k1z_zmm_zmmm512],
        (Op::Max, I16) => [VEX_Vpmaxsw_ymm_ymm_ymmm256, EVEX_Vpmaxsw_zmm_k1z_zmm_zmmm512],
        (Op::Max, U16) => [VEX_Vpmaxuw_ymm_ymm_ymmm256, EVEX_Vpmaxuw_zmm_k1z_zmm_zmmm512],
        (Op::Max, I32) => [VEX_Vpmaxsd_ymm_ymm_ymmm256, EVEX_Vpmaxsd_zmm_k1z_zmm_zmmm512b32],
        (Op::Max, F32) => [VEX_Vmaxps_ymm_ymm_ymmm256, EVEX_Vmaxps_zmm_k1z_zmm_zmmm512b32_sae],
        (Op::Max, F64) => [VEX_Vmaxpd_ymm_ymm_ymmm256, EVEX_Vmaxpd_zmm_k1z_zmm_zmmm512b64_sae],
        (Op::Abs, I16) => [VEX_Vpabsw_ymm_ymmm256, EVEX_Vpabsw_zmm_k1z_zmmm512],
        (Op::Abs, I32) => [VEX_Vpabsd_ymm_ymmm256, EVEX_Vpabsd_zmm_k1z_zmmm512b32],
        (Op::Shl, I32) => [VEX_Vpsllvd_ymm_ymm_ymmm256, EVEX_Vpsllvd_zmm_k1z_zmm_zmmm512b32],
        (Op::Shr, I32) => [VEX_Vpsrlvd_ymm_ymm_ymmm256, EVEX_Vpsrlvd_zmm_k1z_zmm_zmmm512b32],
        (Op::Sar, I32) => [VEX_Vpsravd_ymm_ymm_ymmm256, EVEX_Vpsravd_zmm_k1z_zmm_zmmm512b32],
        (Op::ToI32, F32) => [VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae],
        (Op::ToF32, I32) => [VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er],
        (Op::Rint | Op::Floor | Op::Trunc, F32) => {
            [VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae]
        }
        (Op::Rint | Op::Floor | Op::Trunc, F64) => {
            [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae]
        }
        (Op::Eq | Op::Lt | Op::Le, F32) => [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae],
        (Op::Eq | Op::Lt | Op::Le, F64) => [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae],
        (Op::Eq, I8 | U8) => [VEX_Vpcmpeqb_ymm_ymm_ymmm256, EVEX_Vpcmpeqb_kr_k1_zmm_zmmm512],
        (Op::Eq, I16 | U16) => [VEX_Vpcmpeqw_ymm_ymm_ymmm256, EVEX_Vpcmpeqw_kr_k1_zmm_zmmm512],
        (Op::Eq, I32 | U32) => [VEX_Vpcmpeqd_ymm_ymm_ymmm256, EVEX_Vpcmpeqd_kr_k1_zmm_zmmm512b32],
        // These test for "greater than".
        (Op::Lt, I8) => [VEX_Vpcmpgtb_ymm_ymm_ymmm256, EVEX_Vpcmpgtb_kr_k1_zmm_zmmm512],
        (Op::Lt, I16) => [VEX_Vpcmpgtw_ymm_ymm_ymmm256, EVEX_Vpcmpgtw_kr_k1_zmm_zmmm512],
        (Op::Lt, I32) => [VEX_Vpcmpgtd_ymm_ymm_ymmm256, EVEX_Vpcmpgtd_kr_k1_zmm_zmmm512b32],
        _ => unreachable!("{op:?} has no lanes of {lane:?}"),
    };
    let immediate = match op {
        _ if !matches!(lane, F32 | F64) => None,
        Op::Eq => Some(0),
        Op::Lt => Some(1),
        Op::Le => Some(2),
        Op::Rint => Some(8),
        Op::Floor => Some(9),
        Op::Trunc => Some(11),
        _ => None,
    };
    (codes, immediate)
}

fn find_shift(op: Op, lane: Lane) -> Codes {
    match (op, lane.size()) {
        (Op::Shl, 2) => [VEX_Vpsllw_ymm_ymm_imm8, EVEX_Vpsllw_zmm_k1z_zmmm512_imm8],
        (Op::Shr, 2) => [VEX_Vpsrlw_ymm_ymm_imm8, EVEX_Vpsrlw_zmm_k1z_zmmm512_imm8],
        (_, 2) => [VEX_Vpsraw_ymm_ymm_imm8, EVEX_Vpsraw_zmm_k1z_zmmm512_imm8],
        (Op::Shl, _) => [VEX_Vpslld_ymm_ymm_imm8, EVEX_Vpslld_zmm_k1z_zmmm512b32_imm8],
        (Op::Shr, _) => [VEX_Vpsrld_ymm_ymm_imm8, EVEX_Vpsrld_zmm_k1z_zmmm512b32_imm8],
        _ => [VEX_Vpsrad_ymm_ymm_imm8, EVEX_Vpsrad_zmm_k1z_zmmm512b32_imm8],
    }
}

/// The instruction that doubles the size of half a register's lanes.
fn find_widening(from: Lane) -> Codes {
    match from {
        U8 => [VEX_Vpmovzxbw_ymm_xmmm128, EVEX_Vpmovzxbw_zmm_k1z_ymmm256],
        I8 => [VEX_Vpmovsxbw_ymm_xmmm128, EVEX_Vpmovsxbw_zmm_k1z_ymmm256],
        U16 => [VEX_Vpmovzxwd_ymm_xmmm128, EVEX_Vpmovzxwd_zmm_k1z_ymmm256],
        I16 => [VEX_Vpmovsxwd_ymm_xmmm128, EVEX_Vpmovsxwd_zmm_k1z_ymmm256],
        F32 => [VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae],
        _ => [VEX_Vcvtdq2pd_ymm_xmmm128, EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er],
    }
}

/// The instruction that halves the size of two registers' lanes, within each 16 bytes.
fn find_packing(to: Lane) -> Codes {
    match to {
        U8 => [VEX_Vpackuswb_ymm_ymm_ymmm256, EVEX_Vpackuswb_zmm_k1z_zmm_zmmm512],
        I8 => [VEX_Vpacksswb_ymm_ymm_ymmm256, EVEX_Vpacksswb_zmm_k1z_zmm_zmmm512],
        U16 => [VEX_Vpackusdw_ymm_ymm_ymmm256, EVEX_Vpackusdw_zmm_k1z_zmm_zmmm512b32],
        _ => [VEX_Vpackssdw_ymm_ymm_ymmm256, EVEX_Vpackssdw_zmm_k1z_zmm_zmmm512b32],
    }
}

impl<const BYTES: usize> Builder<X86<BYTES>> {
    fn create_opcode(codes: Codes) -> Opcode {
        let code = select_code::<BYTES>(codes);
        Opcode { code, form: Form::Plain, result_bytes: BYTES, last_operand_bytes: BYTES, immediate: None }
    }

    fn push_opcode(&mut self, opcode: Opcode, operands: &[Reg]) -> Reg {
        let constraints = match opcode.form {
            Form::Plain | Form::Blend | Form::Compare { .. } => Constraints::MEMORY,
            Form::Tied => Constraints::TIED | Constraints::MEMORY,
            Form::Load(_) | Form::Store(_) => Constraints::empty(),
            Form::Gather(_) => Constraints::EARLY_CLOBBER,
        };
        self.push(Action::Machine(opcode, constraints), operands)
    }

    fn push_form(&mut self, codes: Codes, form: Form, operands: &[Reg]) -> Reg {
        self.push_opcode(Opcode { form, ..Self::create_opcode(codes) }, operands)
    }

    fn push_plain(&mut self, codes: Codes, immediate: Option<u8>, operands: &[Reg]) -> Reg {
        self.push_opcode(Opcode { immediate, ..Self::create_opcode(codes) }, operands)
    }

    /// A register whose lower half is this half of `value`.
    fn extract_half(&mut self, value: Reg, half: usize) -> Reg {
        let codes = [VEX_Vextracti128_xmmm128_ymm_imm8, EVEX_Vextracti64x4_ymmm256_k1z_zmm_imm8];
        let opcode = Opcode { result_bytes: BYTES / 2, immediate: Some(1), ..Self::create_opcode(codes) };
        if half == 0 { value } else { self.push(Action::Machine(opcode, Constraints::empty()), &[value]) }
    }

    /// Puts in order the words of `count` registers that were packed within each 16 bytes.
    fn order_packed_words(&mut self, packed: Reg, count: usize) -> Reg {
        let (chunk_words, chunk_count) = (4 / count, BYTES / 16);
        let indices = self.constant(|word| {
            let chunk = word / chunk_words;
            (chunk % chunk_count * 4 + chunk / chunk_count * chunk_words + word % chunk_words) as u32
        });
        self.push_plain(PERMUTE, None, &[indices, packed])
    }

    pub(super) fn select_x86(&mut self, op: VectorOp, operands: &[Reg]) -> Reg {
        match (op, operands) {
            (VectorOp::Lanewise(op, lane), _) => self.select_lanewise(op, lane, operands),
            (VectorOp::Shift(op, lane, count), _) => {
                let opcode = Opcode { immediate: Some(count), ..Self::create_opcode(find_shift(op, lane)) };
                self.push(Action::Machine(opcode, Constraints::empty()), operands)
            }
            (VectorOp::MultiplyHigh, _) => {
                self.push_plain([VEX_Vpmulhuw_ymm_ymm_ymmm256, EVEX_Vpmulhuw_zmm_k1z_zmm_zmmm512], None, operands)
            }
            (VectorOp::Widen { from, half }, &[value]) => {
                let value = self.extract_half(value, half);
                self.push_opcode(
                    Opcode { last_operand_bytes: BYTES / 2, ..Self::create_opcode(find_widening(from)) },
                    &[value],
                )
            }
            (VectorOp::Duplicate { half }, &[value]) => {
                let indices = self.constant(|word| (half * BYTES / 8 + word / 2) as u32);
                self.push_plain(PERMUTE, None, &[indices, value])
            }
            (VectorOp::Narrow { to }, _) => {
                let packed = match *operands {
                    [a, b, c, d] => {
                        let low = self.push_plain(find_packing(I16), None, &[a, b]);
                        let high =
                            if [a, b] == [c, d] { low } else { self.push_plain(find_packing(I16), None, &[c, d]) };
                        self.push_plain(find_packing(to), None, &[low, high])
                    }
                    _ => self.push_plain(find_packing(to), None, operands),
                };
                self.order_packed_words(packed, operands.len())
            }
            (VectorOp::NarrowFloats { to }, &[low, high]) => {
                let codes = if to == F32 {
                    [VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er]
                } else {
                    [VEX_Vcvttpd2dq_xmm_ymmm256, EVEX_Vcvttpd2dq_ymm_k1z_zmmm512b64_sae]
                };
                let halves = [low, high].map(|value| {
                    self.push_opcode(Opcode { result_bytes: BYTES / 2, ..Self::create_opcode(codes) }, &[value])
                });
                let codes = [VEX_Vinserti128_ymm_ymm_xmmm128_imm8, EVEX_Vinserti64x4_zmm_k1z_zmm_ymmm256_imm8];
                self.push_opcode(
                    Opcode { last_operand_bytes: BYTES / 2, immediate: Some(1), ..Self::create_opcode(codes) },
                    &halves,
                )
            }
            (VectorOp::CollectWords, _) => {
                let packed = self.push_plain(
                    [VEX_Vshufps_ymm_ymm_ymmm256_imm8, EVEX_Vshufps_zmm_k1z_zmm_zmmm512b32_imm8],
                    Some(0b10_00_10_00),
                    operands,
                );
                self.order_packed_words(packed, 2)
            }
            (VectorOp::RepeatWord(word), _) => self.push_plain(
                [VEX_Vpshufd_ymm_ymmm256_imm8, EVEX_Vpshufd_zmm_k1z_zmmm512b32_imm8],
                Some([0b10_10_00_00, 0b11_11_01_01][word]),
                operands,
            ),
            (VectorOp::MergeWords, &[low, high]) if BYTES == 64 => {
                let mask = self.splat(u32::MAX.into(), 8);
                self.select_lanewise(Op::Select, I32, &[mask, low, high])
            }
            (VectorOp::MergeWords, _) => {
                self.push_plain([VEX_Vpblendd_ymm_ymm_ymmm256_imm8; 2], Some(0b1010_1010), operands)
            }
            (VectorOp::Load { address, bytes }, _) => {
                let opcode = Self::create_opcode(LOADS[(BYTES / bytes).ilog2() as usize]);
                self.push_opcode(Opcode { form: Form::Load(address), result_bytes: bytes, ..opcode }, &[])
            }
            (VectorOp::LoadExtended { address, from, to }, _) => {
                let codes = if to == 4 * from {
                    [VEX_Vpmovzxbd_ymm_xmmm64, EVEX_Vpmovzxbd_zmm_k1z_xmmm128]
                } else {
                    find_widening(Lane::integer(from, false))
                };
                self.push_form(codes, Form::Load(address), &[])
            }
            (VectorOp::Store { address, bytes }, _) => {
                let opcode = Self::create_opcode(STORES[(BYTES / bytes).ilog2() as usize]);
                self.push_opcode(Opcode { form: Form::Store(address), last_operand_bytes: bytes, ..opcode }, operands)
            }
            (VectorOp::Gather { base }, _) => self.push_form(
                [VEX_Vpgatherdd_ymm_vm32y_ymm, EVEX_Vpgatherdd_zmm_k1_vm32z],
                Form::Gather(base),
                operands,
            ),
            (VectorOp::GatherDoubles { base, half }, &[offsets]) => {
                let offsets = self.extract_half(offsets, half);
                let opcode = Self::create_opcode([VEX_Vpgatherdq_ymm_vm32x_ymm, EVEX_Vpgatherdq_zmm_k1_vm32y]);
                self.push_opcode(
                    Opcode { form: Form::Gather(base), last_operand_bytes: BYTES / 2, ..opcode },
                    &[offsets],
                )
            }
            (VectorOp::LookUp { pointer }, &[index]) if BYTES == 64 => self.look_up_by_permutes(pointer, index),
            (VectorOp::LookUp { pointer }, &[index]) => self.look_up_by_shuffles(pointer, index),
            _ => unreachable!("{op:?} has other operands"),
        }
    }

    fn select_lanewise(&mut self, op: Op, lane: Lane, operands: &[Reg]) -> Reg {
        let is_float = matches!(lane, F32 | F64);
        match (op, operands) {
            (Op::Select, _) if BYTES == 64 => {
                let opcode = Self::create_opcode([EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8; 2]);
                self.push_opcode(Opcode { form: Form::Tied, immediate: Some(0xCA), ..opcode }, operands)
            }
            // It tests only the top bit of each byte.
            (Op::Select, &[mask, if_true, if_false]) => {
                self.push_form([VEX_Vpblendvb_ymm_ymm_ymmm256_ymm; 2], Form::Blend, &[mask, if_false, if_true])
            }
            (Op::Fma, &[a, b, addend]) => self.push_form(find_lanewise(op, lane).0, Form::Tied, &[addend, a, b]),
            (Op::Le, &[a, _]) if !is_float => {
                let min = self.select_lanewise(Op::Min, lane, operands);
                self.select_lanewise(Op::Eq, lane, &[min, a])
            }
            (Op::Lt, &[a, b]) if matches!(lane, U8 | U16) => {
                let operands = [self.select_lanewise(Op::Le, lane, &[b, a]), self.splat(u64::MAX, 1)];
                self.push_plain(XOR, None, &operands)
            }
            (Op::Eq | Op::Lt | Op::Le, &[a, b]) => {
                let (codes, immediate) = find_lanewise(op, lane);
                let expansions =
                    [EVEX_Vpmovm2b_zmm_kr, EVEX_Vpmovm2w_zmm_kr, EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr];
                let form = if BYTES == 64 {
                    Form::Compare { expand: expansions[lane.size().ilog2() as usize] }
                } else {
                    Form::Plain
                };
                let operands = if op == Op::Lt && !is_float { [b, a] } else { [a, b] };
                self.push_opcode(Opcode { form, immediate, ..Self::create_opcode(codes) }, &operands)
            }
            _ => {
                let (codes, immediate) = find_lanewise(op, lane);
                self.push_plain(codes, immediate, operands)
            }
        }
    }

    /// Loads a register's share of a table: all of it in AVX-512, and the same 16 bytes twice in AVX2.
    fn load_table(&mut self, pointer: usize, offset: usize) -> Reg {
        let address = Address::Pointer { index: pointer, scale: 0, offset };
        self.push_form([VEX_Vbroadcasti128_ymm_m128, LOADS[0][1]], Form::Load(address), &[])
    }

    /// A permute selects from 128 bytes, so the top bit of the index selects between two.
    fn look_up_by_permutes(&mut self, pointer: usize, index: Reg) -> Reg {
        let [low, high] = [0, 128].map(|offset| {
            let operands = [self.load_table(pointer, offset), index, self.load_table(pointer, offset + 64)];
            self.push_form([EVEX_Vpermt2b_zmm_k1z_zmm_zmmm512; 2], Form::Tied, &operands)
        });
        let zero = self.splat(0, 1);
        let is_high = self.select_lanewise(Op::Lt, I8, &[index, zero]);
        self.select_lanewise(Op::Select, U8, &[is_high, high, low])
    }

    /// A shuffle selects from 16 bytes, and yields 0 if the top bit of the index is set. Bits 4 to 6 select by blends.
    fn look_up_by_shuffles(&mut self, pointer: usize, index: Reg) -> Reg {
        let top_bit = self.splat(0x80, 1);
        let indices = [index, self.push_plain(XOR, None, &[index, top_bit])];
        let masks = [3, 2, 1].map(|count| self.apply(VectorOp::Shift(Op::Shl, U16, count), &[index]));
        let mut pending = Vec::new();
        for row in 0..8usize {
            let halves = [0, 1].map(|half| {
                let table = self.load_table(pointer, 128 * half + 16 * row);
                self.push_plain([VEX_Vpshufb_ymm_ymm_ymmm256; 2], None, &[table, indices[half]])
            });
            let mut result = self.select_lanewise(Op::Or, U8, &halves);
            for &mask in &masks[..row.trailing_ones() as usize] {
                let earlier = pending.pop().expect("an odd row follows an even one");
                result = self.select_lanewise(Op::Select, U8, &[mask, result, earlier]);
            }
            pending.push(result);
        }
        pending[0]
    }
}
