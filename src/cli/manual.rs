//! The commands that describe gfxstep itself: its rules, examples, completions and manual page.

use anyhow::{Result, bail};
use clap::CommandFactory;
use itertools::Itertools;
use serde_json::json;

use super::arguments::Arguments;
use super::context::Context;
use super::output::{Output, Tone};
use super::status::Status;
use crate::compile::format_suggestion;
use crate::input::EXAMPLES;
use crate::steppers;

pub fn print_rules(context: &Context, out: &mut Output) -> Result<Status> {
    let (engine, release) =
        context.driver.describe_toolchain(&context.build_request(None)?, &context.cancel)?;
    let heading =
        format!("The defaults of release {release} are in brackets; the engine is {engine}.");
    out.print(Tone::Faint, heading)?;
    for rule in steppers::rules() {
        let default: &str = rule.default_for(release);
        let upstream: Option<&str> = Some(rule.upstream).filter(|text| !text.is_empty());
        out.print_json(json!({"name": rule.name, "values": rule.values, "default": default, "upstream?": upstream, "about": rule.about}))?;
        let mark =
            |&value: &&str| if value == default { format!("[{value}]") } else { value.into() };
        out.print_spans(&[
            (Tone::Heading, rule.name),
            (Tone::Plain, &format!(" = {}", rule.values.iter().map(mark).join(" | "))),
            (Tone::Faint, &upstream.map_or_default(|upstream| format!("  ({upstream})"))),
        ])?;
        out.print_indented(4, &[rule.about])?;
    }
    Ok(Status::Done)
}

pub fn print_examples(name: Option<&str>, out: &mut Output) -> Result<Status> {
    if let Some(name) = name {
        let Some(example) = EXAMPLES.iter().find(|example| example.name == name) else {
            let hint: String = format_suggestion(name, EXAMPLES.iter().map(|example| example.name));
            bail!("there is no example `{name}`{hint}");
        };
        out.print_raw(example.text)?;
        return Ok(Status::Done);
    }
    for example in EXAMPLES {
        let (name, question): (&str, &str) = (example.name, example.question());
        out.print_json(json!({"name": name, "question": question}))?;
        out.print_spans(&[(Tone::Heading, &format!("{name:<26}")), (Tone::Plain, question)])?;
    }
    Ok(Status::Done)
}

pub fn print_completions(shell: clap_complete::Shell, out: &mut Output) -> Result<Status> {
    let mut script: Vec<u8> = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "gfxstep", &mut script);
    out.print_raw(&String::from_utf8(script)?)?;
    Ok(Status::Done)
}

pub fn print_man_page(out: &mut Output) -> Result<Status> {
    let mut page: Vec<u8> = Vec::new();
    clap_mangen::Man::new(Arguments::command()).render(&mut page)?;
    out.print_raw(&String::from_utf8(page)?)?;
    Ok(Status::Done)
}
