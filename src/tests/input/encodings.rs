//! A source file, a test or a compilation database gives the same result however it was saved.

use crate::input::sources::{OPENCL, create_project};
use crate::support::{TempDir, gfxstep, instructions, require_llc, require_tool};

/// `text` in each of the ways that editors save it.
fn list_encodings(text: &str) -> [(&'static str, Vec<u8>); 6] {
    let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
    [
        ("CRLF", text.replace('\n', "\r\n").into()),
        ("lone CR", text.replace('\n', "\r").into()),
        ("UTF-16", windows.encode_utf16().flat_map(u16::to_le_bytes).collect()),
        ("big-endian UTF-16", windows.encode_utf16().flat_map(u16::to_be_bytes).collect()),
        ("byte-order mark", windows.into()),
        ("no final newline", text.trim_end().into()),
    ]
}

#[apply(test!)]
fn a_test_keeps_its_run_lines_and_checks() {
    let (llc, _) = (require_llc(22), require_tool("FileCheck", 22));
    let directory = TempDir::new();
    let text = "; RUN: llc -mtriple=amdgcn -mcpu=gfx900 \\
; RUN:   -amdgpu-sdwa-peephole=0 < %s | FileCheck %s
define i32 @halves(i32 %word, i32 %base) {
  %high = lshr i32 %word, 16
  %sum = add i32 %high, %base
  ret i32 %sum
}
; CHECK: v_lshrrev_b32_e32 v0, 16, v0{{$}}
; CHECK-NEXT: v_sub_u32
";
    for (form, bytes) in list_encodings(text) {
        let file = directory.write("t.ll", bytes);
        let rows = gfxstep(&["lit", &file, "--json", "--llvm", &llc]).expect_status(1).json();
        assert!(rows.len() == 1 && rows[0]["failed_line"] == 9, "{form}: {rows:?}");
    }
}

#[apply(test!)]
fn a_source_file_and_its_database_compile_the_same() {
    let (directory, clang) = create_project();
    let command =
        format!("{clang} -target amdgcn-amd-amdhsa -mcpu=gfx1100 -O2 -DTAPS=2 -c smooth.cl");
    let entries = serde_json::json!([{"directory": directory.path(""), "file": "smooth.cl", "command": command}]);
    let database = format!("{entries:#}\n");
    let assembly = |source: &[u8], database: &[u8]| {
        let [source, database] = [("smooth.cl", source), ("compile_commands.json", database)]
            .map(|(name, bytes)| directory.write(name, bytes));
        gfxstep(&["emit", &source, "--asm", "--compile-commands", &database])
            .expect_status(0)
            .stdout
    };
    let clean = assembly(OPENCL.as_bytes(), database.as_bytes());
    for ((form, source), (_, database)) in
        std::iter::zip(list_encodings(OPENCL), list_encodings(&database))
    {
        assert_eq!(instructions(&assembly(&source, &database)), instructions(&clean), "{form}");
    }
}
