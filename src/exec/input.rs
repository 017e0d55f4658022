//! One launch of a function: its workgroup, its arguments and the seed of its memory.

use super::cell::ones;
use super::float::Format;
use super::lanes::{all_lanes, first_lane};
use super::launch;
use super::memory;
use super::random::{Pool, Random, mix};
use super::shape::{Leaf, Scalar};
use super::subject::{Convention, Parameter, Subject};

/// The kinds of argument and of memory, attempt by attempt. A kernel's scalars are mostly lengths,
/// and wild ones would have it leave at once.
const KERNEL_POOLS: [(Pool, Pool); 7] = [
    (Pool::Sizes, Pool::Digits),
    (Pool::Sizes, Pool::Edges),
    (Pool::Sizes, Pool::Own),
    (Pool::Sizes, Pool::Wild),
    (Pool::Edges, Pool::Edges),
    (Pool::Own, Pool::Digits),
    (Pool::Sizes, Pool::Sizes),
];
const FUNCTION_POOLS: [(Pool, Pool); 7] = [
    (Pool::Digits, Pool::Digits),
    (Pool::Edges, Pool::Edges),
    (Pool::Own, Pool::Edges),
    (Pool::Edges, Pool::Own),
    (Pool::Wild, Pool::Wild),
    (Pool::Sizes, Pool::Digits),
    (Pool::Edges, Pool::Edges),
];

/// The arguments that the user gave: for each parameter, each of its scalars.
#[derive(Clone, Default)]
pub struct Fixed(Vec<Option<Vec<u128>>>);

impl Fixed {
    /// `texts` go to the parameters that are no pointers, or to all if there are too many for that.
    pub fn parse(texts: &[String], subject: &Subject) -> Result<Self, String> {
        let parameters = &subject.parameters;
        let scalars = parameters.iter().filter(|parameter| parameter.is_scalar()).count();
        if texts.len() > scalars && texts.len() != parameters.len() {
            return Err(format!(
                "@{} takes {scalars} scalar arguments, not {}",
                subject.name,
                texts.len()
            ));
        }
        let (counts_all, mut texts) = (texts.len() > scalars, texts.iter().map(|text| text.trim()));
        let fix = |parameter: &Parameter| {
            let text = (counts_all || parameter.is_scalar()).then(|| texts.next()).flatten();
            let Some(text) = text.filter(|text| *text != "_") else { return Ok(None) };
            let value = parse_value(text, parameter).filter(|_| parameter.is_scalar());
            value.map(Some).ok_or_else(|| {
                format!("`{text}` is no value for {} of @{}", parameter.name, subject.name)
            })
        };
        parameters.iter().map(fix).collect::<Result<_, _>>().map(Self)
    }

    fn get(&self, parameter: usize) -> Option<&[u128]> {
        self.0.get(parameter)?.as_deref()
    }
}

/// One number for all of its scalars, or one for each with `:` between.
fn parse_value(text: &str, parameter: &Parameter) -> Option<Vec<u128>> {
    let (texts, leaves): (Vec<&str>, _) = (text.split(':').collect(), &parameter.leaves);
    if parameter.register.is_some() && texts.len() == 1 && leaves.len() == 2 {
        let pair = parse_scalar(text, Scalar::Int(64))
            .or(parse_scalar(text, Scalar::Float(Format::Double)))?;
        return Some(vec![pair & ones(32), pair >> 32]);
    }
    let parse = |(leaf, text): (&Leaf, &&str)| {
        let as_float =
            || parameter.register.and_then(|_| parse_scalar(text, Scalar::Float(Format::Single)));
        parse_scalar(text, leaf.scalar).or_else(as_float)
    };
    let fits = texts.len() == 1 || texts.len() == leaves.len();
    leaves.iter().zip(texts.iter().cycle()).map(parse).collect::<Option<_>>().filter(|_| fits)
}

fn parse_scalar(text: &str, scalar: Scalar) -> Option<u128> {
    let (is_negative, digits) =
        text.strip_prefix('-').map_or((false, text), |digits| (true, digits));
    let magnitude = match (digits.strip_prefix("0x").or(digits.strip_prefix("0X")), scalar) {
        (Some(digits), _) => u128::from_str_radix(digits, 16).ok()?,
        (None, Scalar::Float(format)) => return Some(format.round(text.parse().ok()?).into()),
        (None, _) => {
            digits.parse().ok().or_else(|| Some(u128::from(digits.parse::<bool>().ok()?)))?
        }
    };
    let all = ones(scalar.bits());
    let most = if is_negative { all / 2 + 1 } else { all };
    (magnitude <= most)
        .then(|| all & if is_negative { magnitude.wrapping_neg() } else { magnitude })
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Input {
    pub(super) seed: u64,
    pub(super) memory: Pool,
    /// The workgroup's size, and which one of the grid it is.
    pub group: [u32; 3],
    pub group_id: [u32; 3],
    /// The lanes that start. In a kernel that is all that have a thread.
    pub exec: u64,
    /// By parameter, scalar and lane.
    pub(super) values: Vec<Vec<Vec<u128>>>,
}

impl Input {
    pub(super) fn generate(subject: &Subject, seed: u64, attempt: usize, fixed: &Fixed) -> Self {
        let seed = mix(seed, attempt as u64);
        let mut random = Random(seed);
        let pools = if subject.is_kernel() { &KERNEL_POOLS } else { &FUNCTION_POOLS };
        // In bare MIR any register may be an address, and small ones would make lanes race.
        let (scalars, memory) =
            if subject.stores { (Pool::Wild, Pool::Wild) } else { pools[attempt % pools.len()] };
        let group = workgroup(subject, attempt);
        let is_masked = attempt % 4 == 3
            && !matches!(subject.convention, Convention::Kernel | Convention::Shader);
        let mut input = Self {
            seed,
            memory,
            group,
            group_id: [(); 3].map(|()| {
                if attempt % 3 == 2 { random.below(launch::GROUPS.into()) as u32 } else { 0 }
            }),
            exec: all_lanes(subject.wave()) & if is_masked { random.next() | 2 } else { u64::MAX },
            values: Vec::new(),
        };
        let mut pointers = [0; 3];
        for (index, parameter) in subject.parameters.iter().enumerate() {
            let pool =
                if scalars == Pool::Edges && random.below(6) == 0 { Pool::Digits } else { scalars };
            let promises = parameter.attributes.to_string();
            let may_be_null = subject.tests_for_null
                && !promises.contains("nonnull")
                && !promises.contains("dereferenceable");
            let is_null = may_be_null && attempt > 1 && random.below(6) == 0;
            let is_float = parameter.register.is_some() && !subject.stores && attempt % 2 == 1;
            let mut leaves = Vec::new();
            for (position, leaf) in parameter.leaves.iter().enumerate() {
                let given = fixed.get(index).map(|values| values[position]);
                let count = &mut pointers[match leaf.scalar {
                    Scalar::Pointer(3) => 1,
                    Scalar::Pointer(5) => 2,
                    _ => 0,
                }];
                let mut draw = |lane| match (given, leaf.scalar) {
                    (Some(given), _) => given,
                    (_, Scalar::Pointer(0 | 1 | 4)) if is_null => 0,
                    (_, Scalar::Pointer(space @ ..6)) => {
                        launch::pointer(space, *count, lane, attempt % 2 == 1).into()
                    }
                    (_, Scalar::Pointer(8)) => {
                        u128::from(launch::pointer(1, *count, 0, false)) | 0x100 << 64
                    }
                    (_, Scalar::Int(32)) if is_float => {
                        pool.draw(Scalar::Float(Format::Single), &[], &mut random)
                    }
                    (_, scalar) => as_promised(
                        pool.draw(scalar, &subject.constants, &mut random),
                        scalar,
                        parameter,
                    ),
                };
                let lanes = 0..subject.wave() as u64;
                leaves.push(if parameter.is_uniform {
                    vec![draw(0); subject.wave()]
                } else {
                    lanes.map(draw).collect()
                });
                *count += u64::from(matches!(leaf.scalar, Scalar::Pointer(_)));
            }
            input.values.push(leaves);
        }
        input
    }

    pub fn threads(&self) -> usize {
        self.group.iter().product::<u32>() as usize
    }

    /// The lanes that start in each wave.
    pub(super) fn waves(&self, size: usize) -> impl Iterator<Item = u64> {
        (0..self.threads())
            .step_by(size)
            .map(move |first| self.exec & all_lanes(size.min(self.threads() - first)))
    }

    pub(super) fn thread_id(&self, thread: usize, axis: usize) -> u32 {
        thread as u32 / self.group[..axis].iter().product::<u32>() % self.group[axis]
    }

    /// The name of each argument that is no pointer, with its value in `lane`: as a person would
    /// write it, and as bits that `--args` takes.
    pub fn scalars(&self, subject: &Subject, lane: usize) -> Vec<[String; 3]> {
        let scalars = subject.parameters.iter().zip(&self.values).filter(|(it, _)| it.is_scalar());
        let spell = |(parameter, values): (&Parameter, &Vec<Vec<u128>>)| {
            let each = parameter
                .leaves
                .iter()
                .zip(values)
                .map(|(leaf, lanes)| (leaf.scalar, lanes[lane % lanes.len()]));
            let (shown, bits): (Vec<_>, Vec<_>) =
                each.map(|(scalar, bits)| (scalar.show(bits), format!("{bits:#x}"))).unzip();
            [parameter.name.clone(), shown.join(":"), bits.join(":")]
        };
        scalars.map(spell).collect()
    }

    /// An address by the argument or the variable that it is nearest to: `%out+0x10`.
    pub fn name_of(&self, key: u64, subject: &Subject, lane: usize) -> String {
        if let Some((name, offset)) = subject.globals.object_at(key, 1) {
            return format!("@{name}+{offset:#x}");
        }
        let leaves = subject.parameters.iter().zip(&self.values).flat_map(|(parameter, values)| {
            parameter.leaves.iter().zip(values).map(move |(leaf, lanes)| {
                (parameter, leaf.scalar, lanes[lane % lanes.len()] as u64)
            })
        });
        let distances = leaves.filter_map(|(parameter, scalar, address)| {
            let start = match scalar {
                Scalar::Pointer(3) => memory::lds_key(address),
                Scalar::Pointer(5) => memory::scratch_key(address, lane),
                Scalar::Pointer(_) => address,
                _ => return None,
            };
            Some((start.abs_diff(key), if key < start { '-' } else { '+' }, &parameter.name))
        });
        match distances.min().filter(|(distance, ..)| *distance < memory::REGION / 2) {
            Some((distance, sign, name)) => format!("{name}{sign}{distance:#x}"),
            None if memory::is_lds(key) => format!("LDS {:#x}", key as u32),
            None => format!("{key:#x}"),
        }
    }

    /// Inputs with fewer lanes or plainer memory, the smallest first. `thread` is the one to keep.
    pub fn narrower(&self, subject: &Subject, thread: usize) -> Vec<Self> {
        let mut inputs = Vec::new();
        if subject.is_kernel() {
            let sizes =
                [1, thread as u32 + 1].into_iter().filter(|_| subject.required_group.is_none());
            let sizes = sizes
                .filter(|&size| size >= subject.group_sizes[0] && (size as usize) < self.threads());
            inputs.extend(sizes.map(|size| Self { group: [size, 1, 1], ..self.clone() }));
        } else if self.exec != 1 && subject.convention != Convention::Shader {
            let mut first = Self { exec: 1, ..self.clone() };
            first
                .values
                .iter_mut()
                .flatten()
                .for_each(|lanes| lanes.swap(0, thread % subject.wave()));
            let pair = self.exec
                & (1 << (thread % 64) | 1 << first_lane(self.exec & !(1 << (thread % 64))));
            inputs.push(first);
            inputs.extend([1 << (thread % 64), pair].map(|exec| Self { exec, ..self.clone() }));
        }
        inputs.push(Self { group_id: [0; 3], ..self.clone() });
        inputs.push(Self { memory: Pool::Digits, ..self.clone() });
        inputs.retain(|input| input != self);
        inputs
    }

    /// Inputs in which one scalar of `thread` has fewer bits set, the boldest changes first.
    pub fn plainer(&self, subject: &Subject, thread: usize, fixed: &Fixed) -> Vec<Self> {
        let (lane, mut changes) = (thread % subject.wave(), Vec::new());
        for (index, parameter) in
            subject.parameters.iter().enumerate().filter(|(at, _)| fixed.get(*at).is_none())
        {
            for (position, leaf) in parameter.leaves.iter().enumerate() {
                let (old, bits) = (self.values[index][position][lane], leaf.scalar.bits());
                let cleared = [16, 4, 1].into_iter().flat_map(|run| {
                    (0..bits).step_by(run).rev().map(move |at| old & !(ones(run as u32) << at))
                });
                let candidates: Vec<u128> = match leaf.scalar {
                    Scalar::Pointer(_) => Vec::new(),
                    Scalar::Float(format) => [0.0, 1.0, -1.0, format.value(old as u64).trunc()]
                        .map(|it| format.round(it).into())
                        .into(),
                    Scalar::Int(_) => [0, 1].into_iter().chain(cleared).collect(),
                };
                let is_plainer = |new: &u128| {
                    (new.count_ones(), *new) < (old.count_ones(), old)
                        && as_promised(*new, leaf.scalar, parameter) == *new
                };
                changes.extend(
                    (0..)
                        .zip(candidates.into_iter().filter(is_plainer))
                        .map(|(rank, new)| (rank, index, position, new)),
                );
            }
        }
        changes.sort_unstable();
        let changed = |(_, index, position, new): (usize, usize, usize, u128)| {
            let mut input = self.clone();
            let lanes = &mut input.values[index][position];
            if subject.parameters[index].is_uniform {
                lanes.fill(new);
            } else {
                lanes[lane] = new;
            }
            input
        };
        changes.into_iter().take(96).map(changed).collect()
    }
}

/// `value`, or one that the parameter's attributes allow.
fn as_promised(value: u128, scalar: Scalar, parameter: &Parameter) -> u128 {
    match (parameter.attributes.range(), parameter.attributes.excluded_floats(), scalar) {
        (Some([lower, upper]), ..) => {
            let all = ones(scalar.bits());
            let above = (value.wrapping_sub(lower as u128) & all)
                .checked_rem(upper.wrapping_sub(lower) as u128 & all);
            above.unwrap_or(0).wrapping_add(lower as u128) & all
        }
        (_, Some(excluded), Scalar::Float(format))
            if super::ir::is_excluded(excluded, format.class(value as u64)) =>
        {
            let allowed = [1.0, -1.0, 0.0, -0.0].map(|it| format.round(it));
            allowed
                .into_iter()
                .find(|&it| !super::ir::is_excluded(excluded, format.class(it)))
                .map_or(value, u128::from)
        }
        _ => value,
    }
}

fn workgroup(subject: &Subject, attempt: usize) -> [u32; 3] {
    let (wave, [fewest, most]) = (subject.wave() as u32, subject.group_sizes);
    // Code that shares LDS often counts on the size that it was written for.
    let many =
        if subject.globals.has_lds() { if most < 1024 { most } else { 256 } } else { wave + 5 };
    // A thread on its own races with none.
    let wished = match (subject.convention, subject.required_group) {
        (Convention::Kernel, Some(required)) => return required,
        (Convention::Kernel, None) => {
            [[wave, 1, 1], [8, 4, 1], [many, 1, 1], [1, 1, 1], [wave, 1, 1], [4, 2, 2]][attempt % 6]
        }
        _ => return [wave.min(most).max(2), 1, 1],
    };
    let threads: u32 = wished.iter().product();
    if (fewest..=most).contains(&threads) { wished } else { [threads.clamp(fewest, most), 1, 1] }
}
