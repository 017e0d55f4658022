//! What the runtime sets up before a function starts, and which memory belongs to its caller.

use super::memory::{
    self, DISPATCH, END_OF_LDS, Image, KERNEL_ARGUMENTS, LDS, QUEUE, SCRATCH, STACK,
};
use super::shape::{Scalar, Shapes};
use super::subject::{Convention, Subject, Target};
use super::{Input, Stop};
use crate::code::ir;

/// The workgroups of the grid, in each direction.
pub const GROUPS: u32 = 4;
/// The bytes that a pointer argument has to itself in LDS, and in scratch.
const LDS_AREA: u64 = 0x1000;
const SCRATCH_AREA: u64 = 0x800;

/// The address of each of a kernel's parameters, and then that of its implicit arguments.
pub fn lay_out_arguments(
    func: &ir::Function,
    shapes: &Shapes,
    target: &Target,
) -> Result<Vec<u64>, Stop> {
    let is_for = |systems: &[&str]| systems.iter().any(|system| target.triple.contains(system));
    // With no operating system, the sizes of the grid come first.
    let start = KERNEL_ARGUMENTS + if is_for(&["amdhsa", "amdpal", "mesa3d"]) { 0 } else { 36 };
    let implicit_alignment = if is_for(&["amdhsa"]) { 8 } else { 4 };
    let (mut addresses, mut end, mut is_hidden) = (Vec::new(), 0_u64, false);
    for value in func.arguments() {
        let (ty, attributes) =
            func.as_argument(value).ok_or_else(|| Stop::unknown(func.name(value)))?;
        let referenced = attributes.type_in("byref");
        let stated = referenced.as_ref().and_then(|_| attributes.alignment());
        let ty = referenced.as_ref().unwrap_or(ty);
        let size = Some(shapes.stride(ty)?).filter(|&size| size < 1 << 24).ok_or(Stop::TooLarge)?;
        if !is_hidden && attributes.has("\"amdgpu-hidden-argument\"") {
            (is_hidden, end) = (true, end.next_multiple_of(implicit_alignment));
        }
        let own = shapes.layout.extent(ty).map(|extent| extent.alignment);
        end = end.next_multiple_of(stated.or(own).unwrap_or(1).clamp(1, 1 << 32));
        addresses.push(start + end);
        end += size;
    }
    addresses.push(start + end.next_multiple_of(implicit_alignment));
    Ok(addresses)
}

/// Where the `index`th pointer argument of its space points, in `lane`. Each lane of a function has
/// memory of its own, so that lanes do not race.
pub fn pointer(space: u32, index: u64, lane: u64, is_near_a_carry: bool) -> u64 {
    match space {
        3 => END_OF_LDS - LDS_AREA * (index + 1) + 0x200 + lane * 32,
        5 => SCRATCH_AREA * (index + 1) + 0x200,
        _ => {
            let low = if is_near_a_carry { 0xffff_ff00 } else { 0x1000_0000 };
            (4 + index % 60) * memory::REGION + (lane << 33) + low
        }
    }
}

fn pointers_into(subject: &Subject, space: u32) -> u64 {
    let leaves = subject.parameters.iter().flat_map(|parameter| &parameter.leaves);
    leaves.filter(|leaf| leaf.scalar == Scalar::Pointer(space)).count() as u64
}

/// Refuses a function whose arguments or workgroup do not fit.
pub fn check_room(subject: &Subject) -> Result<(), Stop> {
    let lds = pointers_into(subject, 3) * LDS_AREA;
    let fits = (lds == 0 || lds + subject.globals.static_lds() <= END_OF_LDS)
        && (pointers_into(subject, 5) + 1) * SCRATCH_AREA <= STACK
        && subject.required_group.is_none_or(|group| group.iter().product::<u32>() <= 1024);
    if fits { Ok(()) } else { Err(Stop::TooLarge) }
}

/// The memory that outlives a call.
#[derive(Clone, Copy)]
pub struct Shared {
    lds: [u64; 2],
    scratch_end: u64,
}

impl Shared {
    pub fn new(subject: &Subject) -> Self {
        let lds = [END_OF_LDS - pointers_into(subject, 3) * LDS_AREA, END_OF_LDS];
        match subject.convention {
            Convention::Bare => Self { lds: [0, 1 << 32], scratch_end: 0 },
            Convention::Kernel | Convention::Shader => Self { lds, scratch_end: 0 },
            _ => Self { lds, scratch_end: (pointers_into(subject, 5) + 1) * SCRATCH_AREA },
        }
    }

    pub fn has(self, key: u64) -> bool {
        let address = key & 0xffff_ffff;
        if memory::is_lds(key) {
            (self.lds[0]..self.lds[1]).contains(&address)
        } else {
            !memory::is_scratch(key) || (SCRATCH_AREA..self.scratch_end).contains(&address)
        }
    }
}

/// The kernel's arguments, the implicit ones, the dispatch packet and the queue.
pub fn image(subject: &Subject, input: &Input) -> Result<Image, Stop> {
    let mut image = Image::new(input.seed);
    let mut set = |key, size, value: u64| image.set(key, size, value.into(), &subject.globals);
    let implicit = subject.implicit_arguments();
    let has_sizes_first = subject.kernel_arguments.first() == Some(&(KERNEL_ARGUMENTS + 36));
    for (axis, size) in (0..).zip(input.group.map(u64::from)) {
        let groups = u64::from(GROUPS);
        set(DISPATCH + 4 + 2 * axis, 2, size);
        set(DISPATCH + 12 + 4 * axis, 4, size * groups);
        set(implicit + 4 * axis, 4, groups);
        set(implicit + 12 + 2 * axis, 2, size);
        set(implicit + 18 + 2 * axis, 2, 0);
        set(implicit + 40 + 8 * axis, 8, 0);
        for (at, value) in
            [(0, groups), (12, size * groups), (24, size)].into_iter().filter(|_| has_sizes_first)
        {
            set(KERNEL_ARGUMENTS + at + 4 * axis, 4, value);
        }
    }
    set(DISPATCH + 10, 2, 0);
    set(implicit + 64, 2, 3);
    set(implicit + 200, 8, QUEUE);
    for (key, aperture) in [
        (implicit + 192, SCRATCH),
        (implicit + 196, LDS),
        (QUEUE + 0x44, SCRATCH),
        (QUEUE + 0x40, LDS),
    ] {
        set(key, 4, aperture >> 32);
    }
    if subject.is_kernel() {
        for ((parameter, values), address) in
            subject.parameters.iter().zip(&input.values).zip(&subject.kernel_arguments)
        {
            for (leaf, lanes) in parameter.leaves.iter().zip(values) {
                let offset =
                    leaf.offset.ok_or_else(|| Stop::unknown("an argument of packed bits"))?;
                image.set(address + offset, leaf.scalar.bytes(), lanes[0], &subject.globals);
            }
        }
    }
    Ok(image)
}
