use super::*;
use crate::compile::capture::request::Segment;
use crate::llvm::ModuleBuffer;

const WORKER: Capabilities = Capabilities {
    has_worker: true,
    disables_passes: true,
    logs_optional_passes: false,
    prints_addresses: true,
    prints_use_order: true,
};
const STATIC_LLC: Capabilities = Capabilities { has_worker: false, ..WORKER };

fn build_pipeline() -> Pipeline {
    use PassKind::{Analysis, Function, Module, NoDump};
    let passes = [
        ("lower", Module),
        ("sink", Function),
        ("structurizecfg", NoDump),
        ("uniformity", Analysis),
        ("annotate", Function),
        ("isel", Function),
        ("fold", Function),
        ("fold,1", Function),
        ("reg-usage-propagation", Function),
        ("greedy", Function),
        ("waits", Function),
        ("last", Function),
    ];
    let get_format = |is_ir| if is_ir { Format::Ir } else { Format::Mir };
    let passes = passes.into_iter().enumerate().map(|(index, (id, kind))| Pass {
        id: id.to_owned(),
        name: id.trim_end_matches(",1").to_owned(),
        title: String::new(),
        index,
        reads: get_format(index <= 5),
        writes: get_format(index < 5),
        is_optional: true,
        kind,
    });
    Pipeline { passes: passes.collect(), list: None }
}

fn get_boundary(id: &str, side: Side) -> PassBoundary {
    let pipeline = build_pipeline();
    PassBoundary::new(&pipeline, pipeline.find(id).unwrap(), side)
}

fn build_request(product: Product) -> CaptureRequest {
    CaptureRequest {
        segment: Segment {
            input: ModuleBuffer::from_text(Format::Ir, ""),
            start: None,
            first_pass: 0,
        },
        product,
        options: Vec::new(),
        skipped_passes: Vec::new(),
        shared_boundaries: Vec::new(),
        has_calls: false,
    }
}

/// Each invocation as one line, in the manner of llc's options.
fn format_plan(request: &CaptureRequest, capabilities: Capabilities) -> Vec<String> {
    let format_point = |point: &PassPoint| format!("{:?}:{}", point.side, point.pass);
    let format_invocation = |planned: PlannedInvocation| {
        let mut words = Vec::new();
        match &planned.action {
            Action::Compile { stop, .. } => {
                words.push(stop.as_ref().map_or("all".into(), format_point));
            }
            Action::OrderedIr { stop, .. } => words.push(format!("ordered {}", format_point(stop))),
            Action::Instrumented { leading_passes, printers, stop, .. } => {
                words.push(stop.as_ref().map_or("all".into(), format_point));
                words.extend(leading_passes.iter().map(|name| format!("+{name}")));
                words.extend(printers.iter().map(|at| format!("[{}]", format_point(&at.point))));
            }
            Action::List(list) => words.push(format!("only {}", list.items.join(","))),
            other => words.push(format!("{other:?}")),
        }
        words.extend(planned.options.into_iter().filter(|option| !option.contains("debug-pass")));
        words.join(" ")
    };
    plan_invocations(request, &build_pipeline(), capabilities)
        .into_iter()
        .map(format_invocation)
        .collect()
}

#[test]
fn a_module_comes_from_the_cheapest_invocation_that_is_exact() {
    use Side::{After, Before};
    let shared = [("sink", Before), ("uniformity", After), ("fold,1", After)];
    #[rustfmt::skip]
    let cases: [(_, _, bool, bool, _, &[&str]); 8] = [
        // pass, side, is_shared, has_calls, toolchain, invocations
        ("sink", Before, false, false, WORKER, &["Before:sink"]),
        ("uniformity", After, false, false, WORKER, &["Before:annotate"]),
        ("fold,1", After, false, false, WORKER, &["After:fold,1", "After:fold"]),
        ("sink", Before, true, false, WORKER, &["Before:isel [Before:sink] [Before:annotate]", "Before:sink"]),
        ("fold,1", After, true, false, WORKER, &["all [After:fold,1]", "After:fold,1", "After:fold"]),
        ("sink", Before, true, false, STATIC_LLC, &["Before:sink"]),
        ("waits", Before, false, true, WORKER, &["all [Before:waits] [After:waits]", "Before:waits"]),
        ("waits", Before, false, true, STATIC_LLC, &["Before:waits"]),
    ];
    for (pass, side, is_shared, has_calls, capabilities, expected) in cases {
        let mut request = build_request(Product::Module(get_boundary(pass, side)));
        let boundaries = shared.iter().filter(|_| is_shared);
        request.shared_boundaries = boundaries.map(|&(id, side)| get_boundary(id, side)).collect();
        request.has_calls = has_calls;
        assert_eq!(format_plan(&request, capabilities), expected, "{side:?} {pass}");
    }
}

#[test]
fn a_stop_is_accepted_only_with_the_expected_schedule() {
    let request = build_request(Product::Module(get_boundary("fold,1", Side::Before)));
    let counts = vec![("fold".to_owned(), 1), ("waits".to_owned(), 0)];
    let plan = plan_invocations(&request, &build_pipeline(), WORKER);
    assert_eq!(plan[0].acceptance, Acceptance::IfScheduled(counts));
}

#[test]
fn resumed_machine_code_repeats_the_passes_that_calls_need() {
    let cases: [(usize, bool, Product, &str); 6] = [
        (7, true, Product::Assembly, "all +DummyCGSCCPass"),
        (9, true, Product::Assembly, "all +DummyCGSCCPass +reg-usage-propagation"),
        (10, true, Product::Assembly, "all +DummyCGSCCPass"),
        (9, false, Product::Assembly, "all"),
        (6, false, Product::Module(get_boundary("fold", Side::Before)), "Normalize"),
        (6, false, Product::Module(get_boundary("fold", Side::After)), "only fold"),
    ];
    for (first_pass, has_calls, product, expected) in cases {
        let segment =
            Segment { input: ModuleBuffer::from_text(Format::Mir, ""), start: None, first_pass };
        let request = CaptureRequest { segment, has_calls, ..build_request(product) };
        assert_eq!(format_plan(&request, WORKER), [expected], "from {first_pass}");
    }
}

#[test]
fn options_follow_the_capabilities() {
    let dump = |end, function: &str| {
        let function = Some(function.to_owned());
        let selection = DumpSelection { function, ..DumpSelection::default() };
        Product::Dumps { end, stop: None, selection }
    };
    let verbose = Capabilities { logs_optional_passes: true, ..WORKER };
    let old = Capabilities { disables_passes: false, ..WORKER };
    #[rustfmt::skip]
    let cases = [
        (Product::Assembly, WORKER, "all -opt-disable=sink"),
        (Product::Assembly, verbose, "all -opt-disable=sink -opt-bisect-verbose=0"),
        (Product::Assembly, old, "all"),
        (Product::OrderedStop(get_boundary("sink", Side::After)), old, "ordered After:sink"),
        (Product::VerifiedStop(get_boundary("fold", Side::After)), old, "After:fold -verify-machineinstrs"),
        (dump(7, "f"), old, "Before:fold,1 -print-after=lower,sink,annotate,isel,fold -print-before=lower,sink,annotate -filter-print-funcs=f,*"),
        (dump(7, "a,b"), Capabilities { has_worker: false, ..old }, "Before:fold,1 -print-after=lower,sink,annotate -print-before=lower,sink,annotate -print-changed"),
    ];
    for (product, capabilities, expected) in cases {
        let request =
            CaptureRequest { skipped_passes: vec!["sink".into()], ..build_request(product) };
        assert_eq!(format_plan(&request, capabilities), [expected]);
    }
}
