//! The containers in which HIP's tools keep the code of several GPUs.

/// `None` if `bytes` are none of them.
pub(super) fn how_to_unpack(name: &str, bytes: &[u8]) -> Option<String> {
    const BUNDLE: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";
    let file = shell_words::quote(name);
    let unbundle = |kind: &str, file: &str| {
        format!(
            "  clang-offload-bundler --list --type={kind} --input={file}\n  clang-offload-bundler --unbundle --type={kind} --input={file} --targets=ONE_OF_THOSE --output=gpu.{kind}"
        )
    };
    let has = |mark: &[u8]| memchr::memmem::find(bytes, mark).is_some();
    let (what, commands) = if bytes.starts_with(BUNDLE) || bytes.starts_with(b"CCOB") {
        ("an offload bundle", unbundle("bc", &file))
    } else if bytes.trim_ascii_start().starts_with(b"; __CLANG_OFFLOAD_BUNDLE____START__") {
        ("an offload bundle", unbundle("ll", &file))
    } else if bytes.starts_with(b"\x10\xFF\x10\xAD")
        || bytes.starts_with(b"\x7FELF") && has(b".llvm.offloading")
    {
        ("a HIP fat object", format!("  llvm-objdump --offloading {file}"))
    } else if bytes.starts_with(b"\x7FELF")
        && has(b".hip_fatbin")
        && !has(b"__CLANG_OFFLOAD_BUNDLE__hip-amdgcn")
    {
        (
            "a HIP fat object",
            format!(
                "  llvm-objcopy --dump-section .hip_fatbin=bundle {file} /dev/null\n{}",
                unbundle("bc", "bundle")
            ),
        )
    } else if bytes.starts_with(b"\x7FELF") && has(BUNDLE) {
        ("a HIP fat object", unbundle("o", &file))
    } else {
        return None;
    };
    Some(format!(
        "this is {what}. Unpack it with:\n{commands}\nIt holds bitcode only if it was built with -fgpu-rdc or -emit-llvm; otherwise open the source file"
    ))
}
