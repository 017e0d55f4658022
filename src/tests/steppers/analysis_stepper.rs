//! An analysis can be a stepper: it is found, run, flipped and judged on its facts.

use gfxstep::cancel::CancellationToken;
use gfxstep::code::{Language, line};
use gfxstep::compile::{Compilation, Driver, Error, Mode, Request, Verdict, WhatIf, open_module};
use gfxstep::steppers::{
    Answers, Facts, Guide, Job, Judge, Need, Outcome, Rule, Site, Stepped, Stepper, Unsteppable,
};
use gfxstep::trace::{Finding, Kind, LineId, Question, Subject};

use crate::support::request;
use crate::support::samples::BYTE_LOOP;

const PRINTOUT: Need = Need::Printout { pass: "print<uniformity>", option: None };
static DIVERGES: Question = Question::new("diverges", Kind::Heuristic, "yes", "no");

/// Divergence through operands alone, in so many sweeps. A loop's PHI needs the second.
struct Divergence {
    sweeps: usize,
}

impl Stepper for Divergence {
    fn site(&self) -> Site {
        Site::Analysis { name: "uniformity", before: "amdgpu-isel" }
    }

    fn short_name(&self) -> &'static str {
        "divergence"
    }

    fn guide(&self) -> &'static Guide {
        &Guide { introduction: ["Finds the values", "that differ between lanes."], terms: &[] }
    }

    fn rules(&self) -> &'static [&'static Rule] {
        &[]
    }

    fn needs(&self, _: &Job) -> Vec<Need> {
        vec![PRINTOUT]
    }

    fn run(&self, job: &Job, _: &Answers) -> Result<Stepped, Unsteppable> {
        let lines: Vec<_> =
            (0..).map(LineId).zip(job.input.text.lines().map(String::from)).collect();
        let (mut trace, mut facts) = (job.recorder(Language::Ir, lines.clone()), Facts::new());
        for (id, text) in lines.iter().cycle().take(self.sweeps * lines.len()) {
            let Some(name) = line::defined_names(text).next() else { continue };
            let holds = text.contains("workitem.id")
                || line::names(text).any(|operand| facts.contains_key(operand));
            let finding = Finding::new(holds, "by its operands");
            if trace.decide(&DIVERGES, &[Subject::new(*id, name)], "divergent?", finding) {
                facts.insert(name.to_owned(), "divergent".to_owned());
            }
        }
        Ok(Stepped { trace: trace.finish(), outcome: Outcome::Facts(facts), gap: None })
    }

    fn judge(&self) -> Judge {
        Judge::Facts(|_, answers| {
            let marked = answers
                .get(&PRINTOUT)?
                .lines()
                .filter_map(|line| line.trim().strip_prefix("DIVERGENT:"));
            let names = marked.flat_map(line::defined_names);
            Some(names.map(|name| (name.to_owned(), "divergent".to_owned())).collect())
        })
    }
}

#[apply(test!)]
fn an_analysis_is_stepped_on_the_input_of_its_reader_and_judged_on_its_facts() {
    let cancel = CancellationToken::default();
    for (mode, marks_loads) in [(Mode::Pipeline, true), (Mode::Isolated, false)] {
        let request = Request {
            mode: Some(mode),
            pass: Some("divergence".into()),
            ..request(BYTE_LOOP, "embedded")
        };
        let module =
            open_module(&Driver::with_steppers(&[&Divergence { sweeps: 3 }]), &request, &cancel)
                .unwrap();
        let pass = module.find_pass("divergence").unwrap();
        assert_eq!(module.list_stepped_passes().collect::<Vec<_>>(), [pass]);
        let traced = Compilation::new(&module, &WhatIf::default(), &cancel)
            .get_trace("blend_rows", pass)
            .unwrap();
        assert_eq!((&traced.verdict, traced.changed), (&Verdict::Match, false));
        let is_late = traced.trace.lines.iter().any(|line| line.text.contains("!amdgpu.uniform"));
        assert_eq!(is_late, marks_loads);

        let mut decisions = traced.trace.decisions().map(|(_, decision)| decision);
        let flips = vec![decisions.find(|decision| !decision.taken()).unwrap().id.clone()];
        let flipped = Compilation::new(&module, &WhatIf { flips, ..WhatIf::default() }, &cancel);
        let verdict = &flipped.get_trace("blend_rows", pass).unwrap().verdict;
        assert_eq!(*verdict, Verdict::WhatIf { same_as_llvm: Some(false) });
        assert!(!flipped.is_what_if(), "LLVM cannot be handed facts");
    }
}

#[apply(test!)]
fn wrong_facts_differ_and_a_cancelled_run_gives_no_verdict() {
    let cancel = CancellationToken::default();
    let driver = Driver::with_steppers(&[&Divergence { sweeps: 0 }]);
    let module = open_module(&driver, &request(BYTE_LOOP, "embedded"), &cancel).unwrap();
    let (compilation, pass) = (
        Compilation::new(&module, &WhatIf::default(), &cancel),
        module.find_pass("divergence").unwrap(),
    );
    let verdict = &compilation.get_trace("blend_rows", pass).unwrap().verdict;
    assert!(matches!(verdict, Verdict::Differs(how) if how.ends_with(" divergent")), "{verdict:?}");
    cancel.cancel();
    assert!(matches!(compilation.get_trace("blend_rows", pass), Err(Error::Cancelled)));
}
