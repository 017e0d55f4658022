//! Everything that a key can do. This one table feeds the keys, the palette, help and the footer.
//!
//! Users' files name the variants in snake case, so a renamed one must keep a serde alias.

macro_rules! actions {
    ($($group:literal { $($action:ident $hint:literal $about:literal,)* })*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Deserialize)]
        #[serde(rename_all = "snake_case")]
        pub enum Action {
            $($($action,)*)*
        }

        impl Action {
            /// Every action, under the headings of the help screen.
            pub const GROUPS: &[(&str, &[Self])] = &[$(($group, &[$(Self::$action),*]),)*];

            /// A word or two for the footer.
            pub fn get_hint(self) -> &'static str {
                match self {
                    $($(Self::$action => $hint,)*)*
                }
            }

            pub fn get_description(self) -> &'static str {
                match self {
                    $($(Self::$action => $about,)*)*
                }
            }
        }
    };
}

actions! {
    "Stepping" {
        StepInto "step" "Step into: the very next step",
        StepOver "over" "Step over the parts of this step",
        StepOut "out" "Step out of this piece of work",
        StepBack "back" "Go back one step",
        BackOver "back over" "Go back over the parts of a step",
        NextDecision "decision" "Run to the next decision",
        PreviousDecision "last decision" "Go back to the previous decision",
        NextEdit "next edit" "Run to the next edit of the code",
        PreviousEdit "last edit" "Go back to the previous edit",
        NextWarning "warning" "Go to the next fault or known bug",
        FirstStep "first" "Go to the first step",
        LastStep "last" "Go to the last step",
        GoToStep "go to" "Go to a step by its number",
        OnlyRefusals "refusals" "List only the refusals, or all steps",
    }
    "Passes and functions" {
        NextPass "next pass" "Select the next pass",
        PreviousPass "previous" "Select the previous pass",
        WholeDiff "diff" "Show the pass's whole diff, or the step",
        AllPasses "all" "List all passes, or those that matter",
        PickFunction "function" "Switch function",
        SwitchMode "mode" "Switch between pipeline and isolated mode",
        NextRunLine "RUN line" "Compile as the test's next RUN line does",
    }
    "What limits it" {
        Report "report" "The report: waves, peak, spills, scratch, loops",
        Peak "peak" "Go to the peak of register pressure",
        Pressure "pressure" "Count VGPRs, SGPRs, AGPRs or nothing",
    }
    "What it computes" {
        Run "run" "Run it after every pass, and step through this one",
        Arguments "arguments" "Set the arguments that it is run with",
    }
    "Breakpoints" {
        ToggleBreakpoint "break" "Break on what is under the cursor",
        AddBreakpoint "add" "Type a breakpoint",
        ListBreakpoints "breakpoints" "List, toggle and delete breakpoints",
        RunForwards "continue" "Continue to the next breakpoint",
        RunBackwards "reverse" "Run backwards to a breakpoint",
    }
    "What if" {
        Flip "flip" "Flip this decision",
        Rules "rules" "Switch rules; list the what-ifs",
        SkipPass "off/on" "Turn this optional pass off or on",
        SetAttribute "attribute" "Set or remove an attribute of this function",
        Tune "tune" "Search options, attributes and flips",
        Undo "undo" "Undo the last what-if",
        ClearWhatIf "clear" "Drop every what-if",
    }
    "Finding things" {
        Explain "explain" "Explain the selected line, term or decision",
        Why "why" "Why: of a value, or a line of assembly",
        Blame "blame" "Blame: the pass behind an assembly line",
        Compare "compare" "Compare with another LLVM, flags or file",
        CompareWithLastSave "last save" "Compare with the file before the last save",
        Search "search" "Search code, assembly and steps",
        NextMatch "next match" "Go to the next match",
        PreviousMatch "last match" "Go to the previous match",
        Palette "palette" "Palette of commands, functions and passes",
    }
    "Moving" {
        Up "up" "Move up",
        Down "down" "Move down",
        Left "value" "Select the previous value or register",
        Right "value" "Select the next value or register",
        PageUp "page up" "Move up a page",
        PageDown "page down" "Move down a page",
        Top "top" "Move to the top",
        Bottom "bottom" "Move to the bottom",
        ScrollLeft "left" "Scroll left",
        ScrollRight "right" "Scroll right",
        Open "open" "Open what is under the cursor",
        Delete "delete" "Delete the breakpoint or what-if in a list",
        Cancel "cancel" "Close, deselect, or stop LLVM",
    }
    "Panes" {
        NextPane "pane" "Focus the next pane",
        PreviousPane "last pane" "Focus the previous pane",
        ShowPasses "Passes" "Show the passes",
        ShowCode "Code" "Show the code",
        ShowAssembly "Assembly" "Show the assembly",
        ShowSteps "Steps" "Show the steps",
        ShowState "State" "Show the state: worklists, sets, tables",
        ShowGraph "CFG" "Show the picture of the CFG",
        ShowLive "Live" "Show what is live at the selected line",
        ShowSource "Source" "Show the source",
        Details "details" "Show or hide alignment, metadata and the like",
        Divergence "divergence" "Tint the divergent values of the IR, or stop",
        Zoom "zoom" "Zoom the pane, or show them all",
        Wider "wider" "Make the pane wider",
        Narrower "narrower" "Make the pane narrower",
        Taller "taller" "Make the pane taller",
        Shorter "shorter" "Make the pane shorter",
        PickTheme "theme" "Switch theme",
    }
    "Files and the program" {
        Edit "edit file" "Edit the file in $VISUAL or $EDITOR",
        Reload "reload" "Reload the file",
        Messages "messages" "Read errors and LLVM's messages in full",
        WriteReproducer "reproducer" "Write a reproducer for this pass",
        CopyLine "copy" "Copy the current line",
        CopyCommand "copy command" "Copy the llc command for this pass",
        PickExample "examples" "Open a built-in example",
        Help "help" "Help",
        Suspend "suspend" "Suspend to the shell",
        Quit "quit" "Quit",
    }
}

impl Action {
    pub fn with_hint(self) -> (Self, &'static str) {
        (self, self.get_hint())
    }

    pub fn iter_all() -> impl Iterator<Item = Self> {
        Self::GROUPS.iter().flat_map(|(_, actions)| actions.iter().copied())
    }
}
