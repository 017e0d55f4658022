//! Seeded random IR for the steppers of uniformity, allocas and waits. It is valid, but is never run.

use std::fmt::Write;

use fastrand::Rng;

const TRIPLE: &str = "target triple = \"amdgcn-amd-amdhsa\"\n";
const ALLOCA_GPUS: [&str; 6] = ["gfx803", "gfx900", "gfx90a", "gfx1030", "gfx1100", "gfx1201"];
const WAIT_GPUS: [&str; 4] = ["gfx90a", "gfx942", "gfx1100", "gfx1201"];

fn pick<'a>(random: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[random.usize(..choices.len())]
}

/// Blocks in any graph, with uniform and divergent branches, and a PHI of constants in each.
pub fn divergent_graphs(seed: u64, count: usize) -> String {
    let (mut random, mut text) = (Rng::with_seed(seed), TRIPLE.to_owned());
    for function in 0..count {
        let size = random.usize(3..16);
        let goes_back = random.u32(..3) * 12;
        let mut target = |from: usize| {
            if random.u32(..100) < goes_back {
                random.usize(1..size)
            } else {
                (from + random.usize(1..4)).min(size - 1)
            }
        };
        let edges: Vec<[usize; 3]> =
            (0..size - 1).map(|from| [target(from), target(from), target(from)]).collect();
        let edges: Vec<&[usize]> =
            edges.iter().map(|all| &all[..[1, 1, 2, 2, 2, 3][random.usize(..6)]]).collect();
        let _ = writeln!(
            text,
            "define amdgpu_kernel void @f{function}(ptr addrspace(1) %p, i32 %n) {{"
        );
        for block in 0..size {
            let _ = writeln!(text, "b{block}:");
            let sources = edges
                .iter()
                .enumerate()
                .flat_map(|(from, all)| all.iter().filter(|&&to| to == block).map(move |_| from));
            let constant = random.bool();
            let inputs: Vec<_> = sources
                .map(|from| {
                    if constant {
                        format!("[ {from}, %b{from} ]")
                    } else {
                        format!("[ %v{from}, %b{from} ]")
                    }
                })
                .collect();
            let _ = match &inputs[..] {
                _ if block == 0 => writeln!(
                    text,
                    "  %id = call i32 @llvm.amdgcn.workitem.id.x()\n  %in0 = add i32 %n, 1"
                ),
                [] => writeln!(text, "  %in{block} = add i32 %n, 2"),
                _ => writeln!(text, "  %in{block} = phi i32 {}", inputs.join(", ")),
            };
            let operand = format!("%in{block}");
            let _ = match random.u32(..8) {
                0 => writeln!(
                    text,
                    "  %v{block} = call i32 @llvm.amdgcn.readfirstlane.i32(i32 {operand})"
                ),
                1 => writeln!(text, "  %v{block} = load i32, ptr addrspace(1) %p"),
                _ => writeln!(text, "  %v{block} = add i32 {operand}, 1"),
            };
            let on = pick(&mut random, &["%id", "%n", "%n", &operand]);
            let _ = match edges.get(block).copied().unwrap_or_default() {
                [only] => writeln!(text, "  br label %b{only}"),
                [one, other] => writeln!(
                    text,
                    "  %c{block} = icmp ult i32 {on}, 7\n  br i1 %c{block}, label %b{one}, label %b{other}"
                ),
                [a, b, c] => writeln!(
                    text,
                    "  switch i32 {on}, label %b{a} [ i32 1, label %b{b} i32 2, label %b{c} ]"
                ),
                _ => writeln!(text, "  store i32 %v{block}, ptr addrspace(1) %p\n  ret void"),
            };
        }
        text.push_str("}\n");
    }
    text
}

/// Functions of three allocas each, of many types and with all kinds of uses, on six GPUs.
pub fn allocas(seed: u64, count: usize) -> String {
    let (mut random, mut text) = (Rng::with_seed(seed), TRIPLE.to_owned());
    text.push_str(
        "declare void @sink(ptr addrspace(5))\n@dynamic = external addrspace(3) global [0 x i32]\n",
    );
    for function in 0..count {
        let mut body = [String::new(), String::new(), String::new()];
        if random.u32(..3) == 0 {
            let (bytes, align) =
                (random.choice([100, 4096, 20_000, 40_000]).unwrap(), 1 << random.u32(..5));
            let _ = writeln!(
                text,
                "@lds{function} = internal addrspace(3) global [{bytes} x i8] poison, align {align}"
            );
            let lds =
                if random.u32(..8) == 0 { "dynamic".to_owned() } else { format!("lds{function}") };
            let _ = writeln!(body[0], "  store volatile i8 0, ptr addrspace(3) @{lds}");
        }
        let is_numbered = random.u32(..4) == 0;
        for index in 0..3 {
            alloca(
                &mut random,
                &if is_numbered { format!("%{index}") } else { format!("%a{index}") },
                &mut body,
            );
        }
        let convention =
            pick(&mut random, &["amdgpu_kernel", "amdgpu_kernel", "amdgpu_kernel", ""]);
        let group =
            pick(&mut random, &["1,64", "1,64", "64,64", "1,96", "1,256", "256,256", "1,1024"]);
        let waves = pick(
            &mut random,
            &["", "", "\"amdgpu-waves-per-eu\"=\"1,2\"", "\"amdgpu-waves-per-eu\"=\"8\""],
        );
        let (cpu, [entry, inner, exit]) = (pick(&mut random, &ALLOCA_GPUS), body);
        let _ = writeln!(
            text,
            "define {convention} void @f{function}(ptr addrspace(1) %out, i32 %i, i32 %j, i1 %flag) \"target-cpu\"=\"{cpu}\" \
             \"amdgpu-flat-work-group-size\"=\"{group}\" {waves} {{\nentry:\n{entry}  br label %loop\nloop:\n{inner}  \
             br i1 %flag, label %loop, label %exit\nexit:\n{exit}  ret void\n}}"
        );
    }
    text
}

fn alloca(random: &mut Rng, name: &str, body: &mut [String; 3]) {
    let elements = [
        ("i32", 4),
        ("i32", 4),
        ("float", 4),
        ("i8", 1),
        ("half", 2),
        ("i64", 8),
        ("ptr addrspace(1)", 8),
        ("i24", 4),
    ];
    let (element, size) = random.choice(elements).unwrap();
    let length: u32 = random.choice([1, 2, 3, 4, 4, 8, 8, 16, 17, 24, 32, 40]).unwrap();
    let ty = match random.u32(..10) {
        0 if element != "i24" => format!("<{length} x {element}>"),
        1 => format!("[{} x [2 x {element}]]", length.div_ceil(2)),
        2 if element != "i24" => format!("[{} x <3 x {element}>]", length.div_ceil(4)),
        3 => format!("{{ [{length} x {element}], i8 }}"),
        _ => format!("[{length} x {element}]"),
    };
    let _ =
        writeln!(body[0], "  {name} = alloca {ty}, align {}, addrspace(5)", 1 << random.u32(2..5));
    let (whole, bytes) = (format!("ptr addrspace(5) {name}"), size * length);
    for number in 0..random.u32(..5) {
        let (own, text) = (format!("%u{}.{number}", &name[1..]), &mut body[random.usize(..3)]);
        let inbounds = if random.u32(..10) == 0 { "" } else { "inbounds" };
        let mut offset = |to: &str, ty: &str, from: &str, index: &str| {
            let _ = writeln!(text, "  {to} = getelementptr {inbounds} {ty}, {from}, i32 {index}");
            format!("ptr addrspace(5) {to}")
        };
        let at = match random.u32(..14) {
            0 => offset(&own, "i8", &whole, pick(random, &["%i", "2", "8"])),
            1 => offset(&own, &format!("[2 x {element}]"), &whole, "%i"),
            2 | 3 => {
                let first = offset(
                    &format!("{own}.first"),
                    element,
                    &whole,
                    pick(random, &["%i", "0", "1"]),
                );
                offset(&own, element, &first, pick(random, &["%j", "1"]))
            }
            _ => offset(&own, element, &whole, pick(random, &["%i", "%j", "0"])),
        };
        let _ = match random.u32(..44) {
            0 => writeln!(text, "  store volatile {element} zeroinitializer, {at}"),
            1 => writeln!(text, "  call void @sink({at})"),
            2 => writeln!(text, "  store {at}, ptr addrspace(1) %out"),
            3 => writeln!(
                text,
                "  {own}.flat = addrspacecast {at} to ptr\n  store i8 0, ptr {own}.flat"
            ),
            4 => writeln!(text, "  {own}.old = atomicrmw add {at}, i32 1 monotonic"),
            5 => writeln!(
                text,
                "  {own}.any = select i1 %flag, {at}, {whole}\n  store i8 0, ptr addrspace(5) {own}.any"
            ),
            6 => writeln!(
                text,
                "  {own}.is = icmp eq {at}, {}\n  store i1 {own}.is, ptr addrspace(1) %out",
                pick(random, &["null", "undef", name])
            ),
            7 | 8 => writeln!(
                text,
                "  call void @llvm.memset.p5.i32({whole}, i8 0, i32 {}, i1 false)",
                bytes / random.u32(1..3)
            ),
            9 => writeln!(
                text,
                "  call void @llvm.memcpy.p5.p1.i32({whole}, ptr addrspace(1) %out, i32 {size}, i1 false)"
            ),
            10 => writeln!(
                text,
                "  call void @llvm.memmove.p5.p5.i32({whole}, {at}, i32 {size}, i1 false)"
            ),
            11 => writeln!(text, "  call void @llvm.lifetime.start.p5(i64 {bytes}, {whole})"),
            12..16 if element != "i24" => writeln!(
                text,
                "  {own}.v = load {}, {at}",
                pick(random, &["i32", "i64", "<2 x i32>", "<4 x i8>", "double"])
            ),
            16 if element != "i24" => writeln!(text, "  store {ty} zeroinitializer, {whole}"),
            17..30 => writeln!(text, "  store {element} zeroinitializer, {at}"),
            _ => writeln!(
                text,
                "  {own}.v = load {element}, {at}\n  store {element} {own}.v, ptr addrspace(1) %out"
            ),
        };
    }
}

/// Loops and branches with global, flat, LDS, scalar, scratch and DMA accesses, fences and calls.
/// The seed picks the GPU.
pub fn memory_loops(seed: u64, count: usize) -> String {
    loops_with(Dma::Buffer, WAIT_GPUS[seed as usize % WAIT_GPUS.len()], seed, count)
}

/// The same with the other form of DMA, on the GPUs that have it. LLVM 19 crashes on most of these.
pub fn global_dma_loops(seed: u64, count: usize) -> String {
    loops_with(Dma::Global, WAIT_GPUS[seed as usize % 2], seed, count)
}

#[derive(Clone, Copy)]
enum Dma {
    Buffer,
    Global,
}

fn loops_with(dma: Dma, cpu: &str, seed: u64, count: usize) -> String {
    let mut text = format!(
        "{TRIPLE}declare hidden i32 @callee(i32)\nattributes #0 = {{ nounwind \"target-cpu\"=\"{cpu}\" }}\n"
    );
    let mut random = Rng::with_seed(seed);
    for function in 0..count {
        let is_kernel = random.u32(..4) > 0;
        let mut body = Body {
            random: random.fork(),
            text: String::new(),
            values: vec!["%id".to_owned(), "%n".to_owned()],
            next: 0,
            block: "entry".to_owned(),
            // Only a kernel's own arrays get alias scopes.
            arrays: (0..3)
                .filter(|_| is_kernel)
                .map(|index| format!("@lds{function}.{index}"))
                .chain(["%shared".to_owned()])
                .collect(),
            dma: cpu.starts_with("gfx9").then_some(dma),
            favourite: random.u32(..14),
        };
        for array in body.arrays.iter().filter(|array| array.starts_with('@')) {
            let _ = writeln!(text, "{array} = internal addrspace(3) global [256 x i32] poison");
        }
        body.sequence(0);
        body.consume();
        let (convention, scalar) = if is_kernel { ("amdgpu_kernel", "") } else { ("", "inreg") };
        let _ = writeln!(
            text,
            "define {convention} void @f{function}(ptr addrspace(1) {scalar} %global, ptr %flat, ptr addrspace(4) {scalar} %constant, \
             ptr addrspace(3) {scalar} %shared, ptr addrspace(5) %private, i32 {scalar} %n, ptr addrspace(8) {scalar} %buffer) #0 {{\nentry:\n  \
             %id = call i32 @llvm.amdgcn.workitem.id.x()\n{}  ret void\n}}",
            body.text
        );
    }
    text
}

struct Body {
    random: Rng,
    text: String,
    /// Those that reach the current place.
    values: Vec<String>,
    next: usize,
    block: String,
    arrays: Vec<String>,
    dma: Option<Dma>,
    /// One kind of statement is common in each function, which gives loops of only that kind.
    favourite: u32,
}

impl Body {
    fn fresh(&mut self, stem: &str) -> String {
        self.next += 1;
        format!("{stem}{}", self.next)
    }

    fn emit(&mut self, line: &str) {
        let _ = writeln!(self.text, "  {line}");
    }

    fn define(&mut self, operation: &str) -> String {
        let name = self.fresh("%v");
        self.emit(&format!("{name} = {operation}"));
        name
    }

    fn value(&mut self) -> String {
        self.values[self.random.usize(..self.values.len())].clone()
    }

    fn address(&mut self, space: u32, base: &str, index: &str) -> String {
        let (ty, offset) = (format!("ptr addrspace({space})"), self.random.u32(..8));
        let row = self
            .define(&format!("getelementptr [8 x i32], {ty} {base}, i32 {index}, i32 {offset}"));
        format!("{ty} {row}")
    }

    fn open(&mut self, block: &str) {
        let _ = writeln!(self.text, "{block}:");
        block.clone_into(&mut self.block);
    }

    /// Makes something of the newest values, so that they are not dead.
    fn consume(&mut self) {
        let mut sum = self.value();
        for value in self.values.clone().iter().rev().take(4) {
            sum = self.define(&format!("mul i32 {sum}, {value}"));
        }
        let place = self.address(1, "%global", "%id");
        self.emit(&format!("store i32 {sum}, {place}"));
    }

    fn sequence(&mut self, depth: u32) {
        for _ in 0..self.random.u32(1..7) {
            match self.random.u32(..8) {
                0 | 1 if depth < 2 => self.nest(depth, true),
                2 if depth < 2 => self.nest(depth, false),
                _ => self.statement(),
            }
        }
    }

    fn nest(&mut self, depth: u32, is_loop: bool) {
        let (head, exit, from) = (self.fresh("head"), self.fresh("exit"), self.block.clone());
        let (first, bound, height) =
            (self.value(), pick(&mut self.random, &["%n", "%n", "%id"]), self.values.len());
        let result = if is_loop {
            self.emit(&format!("br label %{head}"));
            self.open(&head);
            self.emit(&format!(
                "%{head}.turn = phi i32 [ 0, %{from} ], [ %{head}.next, %{head}.latch ]"
            ));
            self.emit(&format!(
                "%{head}.carried = phi i32 [ {first}, %{from} ], [ %{head}.last, %{head}.latch ]"
            ));
            self.values.extend([format!("%{head}.turn"), format!("%{head}.carried")]);
            self.sequence(depth + 1);
            self.emit(&format!("br label %{head}.latch"));
            self.open(&format!("{head}.latch"));
            let last = self.values[self.values.len() - 1].clone();
            self.emit(&format!("%{head}.last = add i32 {last}, 0"));
            self.emit(&format!("%{head}.next = add i32 %{head}.turn, 1"));
            let again = self.define(&format!("icmp ult i32 %{head}.next, {bound}"));
            self.emit(&format!("br i1 {again}, label %{head}, label %{exit}"));
            self.open(&exit);
            format!("%{head}.last")
        } else {
            let taken = self.define(&format!("icmp ult i32 {bound}, {}", self.next));
            self.emit(&format!("br i1 {taken}, label %{head}, label %{exit}"));
            self.open(&head);
            self.sequence(depth + 1);
            let (last, end) = (self.values[self.values.len() - 1].clone(), self.block.clone());
            self.emit(&format!("br label %{exit}"));
            self.open(&exit);
            self.define(&format!("phi i32 [ {first}, %{from} ], [ {last}, %{end} ]"))
        };
        self.values.truncate(height);
        self.values.push(result);
    }

    fn copy_to_lds(&mut self, dma: Dma, index: &str, array: &str) {
        let to = format!("ptr addrspace(3) {array}, i32 4");
        let call = match dma {
            Dma::Buffer => {
                format!(
                    "raw.ptr.buffer.load.lds(ptr addrspace(8) %buffer, {to}, i32 {index}, i32 0"
                )
            }
            Dma::Global => format!("global.load.lds({}, {to}", self.address(1, "%global", index)),
        };
        self.emit(&format!("call void @llvm.amdgcn.{call}, i32 0, i32 0)"));
    }

    fn statement(&mut self) {
        let kind = if self.random.u32(..3) == 0 { self.favourite } else { self.random.u32(..18) };
        let (value, other) = (self.value(), self.value());
        let index = pick(&mut self.random, &["%id", "%id", "%n", &other]);
        let array = self.arrays[self.random.usize(..self.arrays.len())].clone();
        let (space, base) = match kind {
            0..4 => (1, "%global"),
            4 | 5 => (0, "%flat"),
            6..9 => (3, array.as_str()),
            9 => (5, "%private"),
            10 | 11 => (4, "%constant"),
            12 | 13 if let Some(dma) = self.dma => return self.copy_to_lds(dma, index, &array),
            14 => {
                let scope = pick(&mut self.random, &["workgroup", "workgroup", "agent"]);
                let order = pick(&mut self.random, &["release", "acquire", "seq_cst"]);
                return self.emit(&format!("fence syncscope(\"{scope}\") {order}"));
            }
            15 => return self.emit("call void @llvm.amdgcn.s.barrier()"),
            16 if self.random.bool() => {
                let result = self.define(&format!("call i32 @callee(i32 {value})"));
                return self.values.push(result);
            }
            _ => return self.consume(),
        };
        let place = self.address(space, base, if space == 4 { "%n" } else { index });
        let volatile = if self.random.u32(..10) == 0 { "volatile" } else { "" };
        let result = match self.random.u32(..12) {
            0..4 if space != 4 => {
                return self.emit(&format!("store {volatile} i32 {value}, {place}"));
            }
            4 if space < 4 => {
                let order = pick(&mut self.random, &["monotonic", "acq_rel"]);
                self.define(&format!(
                    "atomicrmw xchg {place}, i32 {value} syncscope(\"agent\") {order}"
                ))
            }
            5 => {
                let half = self.define(&format!("load i16, {place}"));
                let pair = self.define(&format!("bitcast i32 {value} to <2 x i16>"));
                let lane = self.random.u32(..2);
                let pair =
                    self.define(&format!("insertelement <2 x i16> {pair}, i16 {half}, i32 {lane}"));
                self.define(&format!("bitcast <2 x i16> {pair} to i32"))
            }
            _ => self.define(&format!("load {volatile} i32, {place}")),
        };
        self.values.push(result);
    }
}
