//! Questions in the terms of the source: its lines, and its names for kernels and variables.

use crate::input::sources::run_in_directory;
use crate::support::terminal::{Terminal, command};
use crate::support::{
    CommandOutput, PROGRAM, TempDir, assert_text_snapshot, gfxstep, phrases, require_tool,
};
use crate::ui::support::{SMALL, collapse_whitespace, start};

const GATHER: &str =
    "kernel void gather(global float *out, global const int *at, global const float *gain) {
  int x = __builtin_amdgcn_workitem_id_x();
  float table[40];
  for (int i = 0; i < 40; i++) table[i] = at[i];
  out[x] = 0;
  float picked = table[at[x]];
  out[x + 64] = picked * gain[0];
}
";
const MANGLED: &str = "#define KERNEL __attribute__((global))
__attribute__((device, noinline)) float twice(float x) { return x + x; }
namespace image { KERNEL void shade(float *row) { row[0] = twice(row[1]); } }
template <class T> KERNEL void fill(T *row) { row[0] = 1; }
template KERNEL void fill(int *);
template KERNEL void fill(char *);
";

struct Project {
    directory: TempDir,
    clang: String,
}

impl Project {
    fn new() -> Self {
        let (clang, directory) = (require_tool("clang", 22), TempDir::new());
        directory.write("gather.cl", GATHER);
        directory.write("shade.hip", MANGLED);
        Self { directory, clang }
    }

    fn ask(&self, question: &str) -> CommandOutput {
        let options = ["--clang", &self.clang, "--mcpu=gfx900", "--cflag=--rocm-path=/nonexistent"];
        run_in_directory(&self.directory, &question.split(' ').chain(options).collect::<Vec<_>>())
    }
}

#[apply(test!)]
fn a_line_of_source_gets_the_answers_on_its_instructions_with_the_lines_of_their_causes() {
    let project = Project::new();
    let rows = project.ask("why gather.cl:7 --function gather --json").expect_status(0).json();
    let codes: Vec<_> = rows.iter().map(|row| row["answer"]["code"].as_str().unwrap()).collect();
    assert_eq!(codes[..2], ["clobbered", "operand"]);
    let text = |row: usize| rows[row]["text"].as_str().unwrap();
    assert_text_snapshot("clobbered-load", text(0));

    assert_text_snapshot("awaited-operand", text(1));

    let told = project.ask("why gather.cl ./gather.cl:6").expect_status(0).stdout;
    assert_text_snapshot("line-with-an-alloca", told);

    assert_text_snapshot(
        "unknown-file",
        project.ask("why gather.cl ather.cl:6").expect_status(2).stderr,
    );
}

#[apply(test!)]
fn why_in_the_source_pane_is_about_its_line() {
    let project = Project::new();
    let arguments = [&project.directory.path("gather.cl"), "--clang", &project.clang];
    let mut terminal = Terminal::start(command(PROGRAM, &arguments), SMALL);
    terminal.wait_until_idle("8 Source");
    let screen = terminal.press("8/picked * gain\ry").wait_for("Why line 7");
    assert!(collapse_whitespace(&screen).contains("gather.cl:5"), "{screen}");
}

#[apply(test!)]
fn a_variable_is_found_under_the_suffix_that_inlining_gave_it() {
    let project = Project::new();
    let printed = project.ask("why gather.cl table").expect_status(0);
    assert!(printed.stdout.starts_with("@gather: %table.i "), "{}", printed.stdout);
    assert_text_snapshot("inlined-variable", printed.stderr);
    let message = project.ask("why gather.cl gian").expect_status(2).stderr;
    assert_text_snapshot("misspelled-variable", message);
}

#[apply(test!)]
fn a_reader_is_spared_the_copy_of_a_kernel_unless_it_is_called() {
    let project = Project::new();
    let copy = "@__clang_ocl_kern_imp_gather";
    let printed = project.ask("report gather.cl").expect_status(0);
    assert!(!printed.stdout.contains(copy) && printed.stderr.contains(copy));
    assert!(printed.stdout.contains("gather.cl:5"), "{}", printed.stdout);
    assert_eq!(project.ask("report gather.cl --json").json().len(), 2);
    project.directory.write("gather.cl", format!("__attribute__((noinline)) {GATHER}"));
    let called = project.ask("why gather.cl:7").expect_status(0);
    assert!(called.stdout.starts_with(copy) && !called.stderr.contains(phrases::LEFT_OUT));
}

#[apply(test!)]
fn a_call_out_of_the_module_is_said_to_change_the_figures() {
    let project = Project::new();
    let body = |id: &str| format!("kernel void clear(global int *out) {{ out[{id}] = 0; }}");
    for (id, warnings) in [("get_global_id(0)", 1), ("__builtin_amdgcn_workitem_id_x()", 0)] {
        project.directory.write("clear.cl", body(id));
        let row = &project.ask("report clear.cl --function clear --json").json()[0];
        let notes = row["notes"].to_string();
        assert_eq!(notes.matches("@_Z13get_global_idj").count(), warnings);
    }
}

#[apply(test!)]
fn a_mangled_function_goes_by_its_name_in_the_source_and_kernels_come_first() {
    let project = Project::new();
    let module =
        project.ask("emit shade.hip --pass lro --function shade --attr amdgpu-num-vgpr=24");
    let module = gfxstep::code::ir::Module::new(module.expect_status(0).stdout);
    assert_eq!(module.string_attribute("_ZN5image5shadeEPf", "amdgpu-num-vgpr"), Some("24"));
    let message = project.ask("report shade.hip --function fill").expect_status(2).stderr;
    assert!(message.contains("_Z4fillIiEvPT_, _Z4fillIcEvPT_"), "{message}");
    let report = project.ask("report shade.hip").expect_status(0).stdout;
    assert!(
        report.starts_with("@_ZN5image5shadeEPf (shade): ")
            && report.contains("@_Z5twicef (twice): "),
        "{report}"
    );
    let rows = project.ask("report shade.hip --function twice --json");
    assert_eq!(rows.field("function"), ["_Z5twicef"]);
}

#[apply(test!)]
fn a_member_of_a_template_class_goes_by_its_own_name() {
    let directory = TempDir::new();
    let file = directory.write("grid.ll", "define void @_ZN4GridIfE2atEi() {\n  ret void\n}\n");
    let rows = gfxstep(&["report", &file, "--function", "at", "--mcpu=gfx900", "--json"]);
    assert_eq!(rows.expect_status(0).field("function"), ["_ZN4GridIfE2atEi"]);
}

#[apply(test!)]
fn the_list_of_functions_has_their_names_in_the_source() {
    let directory = TempDir::new();
    let file = directory.write("blur.ll", "define void @_Z4blurv() {\n  ret void\n}\n");
    start(&[&file], SMALL).press("f").wait_for("@_Z4blurv (blur)");
}

#[apply(test!)]
fn values_keep_their_names_where_the_order_of_uses_decides_the_code() {
    let project = Project::new();
    let kernel =
        "__attribute__((global)) void fir(const float *in, const float *taps, float *out, int n) {
  int t = __builtin_amdgcn_workitem_id_x();
  float gain = taps[t / 64];
  for (int i = 0; i < n; i++) out[i * 256 + t] = in[i * 256 + t] * taps[i] * gain;
}";
    project.directory.write("fir.hip", kernel);
    let report = project.ask("report fir.hip").expect_status(0).stdout;
    assert!(
        report.contains("(fir.hip:4)") && !report.contains(phrases::NO_VALUE_NAMES),
        "{report}"
    );
}

#[apply(test!)]
fn a_missing_hip_header_says_how_to_name_rocm() {
    let project = Project::new();
    project.directory.write("real.hip", "#include <hip/hip_runtime.h>\n");
    let message = project.ask("report real.hip").expect_status(2).stderr;
    assert!(message.contains("file not found") && message.contains("--rocm-path=DIR"));
}
