//! Finds the mistakes in a file of cases, so that no case passes because of a slip in a name.

use std::path::Path;

use crosstie_agents::{Place, Problem};
use serde_json::Value;

use super::case::{Case, Cases, Expect, Reply, Said};
use super::outline::Outline;
use super::pattern;

pub(super) fn file(file: &Cases, outline: &Outline, folder: &Path, problems: &mut Vec<Problem>) {
    let top = Place::default();
    if file.cases.is_empty() {
        let problem = Problem::new(&top.key("cases"), "this file has no `cases`");
        problems.push(problem.suggest("the smallest is `cases: [{name: greets, input: Hello}]`"));
    }
    let mut check = Check {
        outline,
        folder,
        problems,
    };
    check.case(&file.defaults, &file.defaults, &top.key("defaults"));
    for (index, case) in file.cases.iter().enumerate() {
        let (whole, place) = (
            case.clone().over(&file.defaults),
            top.key("cases").index(index),
        );
        check.case(case, &whole, &place);
        if case.name.trim().is_empty() {
            check.note(&place, "this case needs a `name`");
        } else if whole.input.is_none() {
            check.note(&place, "this case needs an `input`");
        } else if whole.agent.is_none() && outline.first_served().is_none() {
            check.note(
                &place,
                "this case needs an `agent`, as every agent is private",
            );
        }
    }
}

struct Check<'a> {
    outline: &'a Outline,
    folder: &'a Path,
    problems: &'a mut Vec<Problem>,
}

impl Check<'_> {
    /// `whole` is the case with its defaults.
    fn case(&mut self, case: &Case, whole: &Case, place: &Place) {
        let outline = self.outline;
        let [agents, peers, models] = ["agents", "peers", "models"].map(|it| outline.names(it));
        if let Some(agent) = &case.agent {
            self.problems
                .extend(unknown(&place.key("agent"), "agent", agent, &agents));
        }
        let may_be_real = [&*outline.servers(), &outline.programs(), &peers, &models].concat();
        for (index, name) in case.real.iter().flatten().enumerate() {
            let (place, what) = (
                place.key("real").index(index),
                "server, program, peer or model",
            );
            self.problems
                .extend(unknown(&place, what, name, &may_be_real));
        }
        if let Some(input) = &case.input {
            self.message(&input.0, &place.key("input"));
        }
        for (index, answer) in case.answers.iter().flatten().enumerate() {
            self.message(&answer.0, &place.key("answers").index(index));
        }
        for name in case.skills.keys() {
            self.key(&place.key("skills").key(name), "peer", name, &peers);
        }
        for name in case.effects.keys() {
            self.callee(&place.key("effects").key(name), name, whole);
        }

        let speakers = [models, outline.agents_with(&["model"])].concat();
        for (section, scripts, known) in [
            ("tools", &case.tools, outline.servers()),
            ("models", &case.models, speakers),
            ("peers", &case.peers, peers),
            ("agents", &case.agents, agents),
        ] {
            for (name, script) in scripts {
                let place = place.key(section).key(name);
                let (what, owner) = match (section, name.split_once('.')) {
                    ("tools", Some((server, _))) => ("MCP server", server),
                    ("tools", None) => {
                        self.note(&place, "a tool is named SERVER.TOOL");
                        continue;
                    }
                    _ => (section.trim_end_matches('s'), name.as_str()),
                };
                self.key(&place, what, owner, &known);
                if whole.is_real(owner) {
                    self.note(
                        &place,
                        format!("`{owner}` is in `real`, so it takes no script"),
                    );
                }
                for (index, reply) in script.0.iter().enumerate() {
                    self.reply(&reply.0, section, name, &place.index(index));
                }
            }
        }
        if let Some(expect) = &case.expect {
            self.expect(expect, whole, &place.key("expect"));
        }
    }

    fn message(&mut self, said: &Said, place: &Place) {
        if said.text.is_none() && said.data.is_none() && said.files.is_empty() {
            self.note(place, "a message needs `text`, `data` or `files`");
        }
        self.files(said, place);
    }

    fn files(&mut self, said: &Said, place: &Place) {
        for (index, path) in said.files.iter().enumerate() {
            if let Err(error) = crate::file::part(&self.folder.join(path)) {
                let message = format!("cannot read {}: {error}", path.display());
                let problem = Problem::new(&place.key("files").index(index), message);
                self.problems
                    .push(problem.suggest("a path is relative to this file"));
            }
        }
    }

    fn reply(&mut self, reply: &Reply, section: &str, name: &str, place: &Place) {
        let has_result = reply.text.is_some() || reply.data.is_some() || !reply.files.is_empty();
        let is_plain = section == "agents"
            && self.outline.programs().contains(&name)
            && self.outline.written["agents"][name]["events"] != true;
        let talks = reply.ask.is_some() || reply.reject.is_some();
        let kinds = [
            has_result || !reply.calls.is_empty(),
            reply.ask.is_some(),
            reply.reject.is_some(),
            reply.error.is_some(),
            reply.lost,
        ];
        if kinds.into_iter().filter(|is| *is).count() > 1 {
            self.note(
                place,
                "a reply is only one of a result, `ask`, `reject`, `error` and `lost`",
            );
        } else if talks && section == "tools" {
            self.note(place, "a tool cannot `ask` or `reject`");
        } else if is_plain
            && (talks || reply.said().parts(self.folder).is_ok_and(|it| it.len() > 1))
        {
            self.note(
                place,
                "without `events: true` a program gives one text, data or file",
            );
        } else if section == "models" && !reply.files.is_empty() {
            self.note(place, "a model gives no `files`");
        } else if section != "models" && !reply.calls.is_empty() {
            self.note(place, "only a model makes `calls`");
        }
        for (index, pick) in reply.calls.iter().enumerate() {
            let is_tool = pick.tool.as_ref().map(|tool| tool.contains('.'));
            if !matches!((is_tool, &pick.agent), (Some(true), None) | (None, Some(_))) {
                let message = "a call has either `tool: SERVER.TOOL` or `agent: NAME`";
                self.note(&place.key("calls").index(index), message);
            }
        }
        self.files(&reply.said(), place);
    }

    fn expect(&mut self, expect: &Expect, whole: &Case, place: &Place) {
        if let Some(output) = &expect.output {
            self.content(output, &place.key("output"));
        }
        for (name, artifact) in &expect.artifacts {
            self.content(artifact, &place.key("artifacts").key(name));
        }
        for (name, calls) in &expect.calls {
            let place = place.key("calls").key(name);
            self.callee(&place, name, whole);
            if !calls.is_array() && !calls.is_u64() {
                self.note(
                    &place,
                    "expected a number, or a list with an element for each call",
                );
            }
        }
    }

    fn content(&mut self, written: &Value, place: &Place) {
        let keys = written
            .as_object()
            .filter(|_| !pattern::is_for_text(written));
        for key in keys.into_iter().flat_map(|keys| keys.keys()) {
            if !pattern::CONTENT.contains(&key.as_str()) {
                let problem = Problem::new(&place.key(key), format!("unknown key `{key}`"));
                let advice = "a result has `text`, `data` and `files`; its fields go under `data`";
                self.problems.push(problem.at_key().suggest(advice));
            }
        }
    }

    /// A tool, an agent or a peer. Only a real server knows which tools it has.
    fn callee(&mut self, place: &Place, name: &str, whole: &Case) {
        let server = name.split_once('.').map(|(server, _)| server);
        if !server.is_some_and(|server| whole.is_real(server)) {
            let outline = self.outline;
            let tools = outline.tools.iter().chain(whole.named_tools());
            let mut known = Vec::from_iter(tools.map(String::as_str));
            known.extend([outline.names("agents"), outline.names("peers")].concat());
            self.key(place, "tool, agent or peer", name, &known);
        }
    }

    fn key(&mut self, place: &Place, what: &str, name: &str, known: &[&str]) {
        let problem = unknown(place, what, name, known);
        self.problems.extend(problem.map(Problem::at_key));
    }

    fn note(&mut self, place: &Place, message: impl Into<String>) {
        self.problems.push(Problem::new(place, message));
    }
}

fn unknown(place: &Place, what: &str, name: &str, known: &[&str]) -> Option<Problem> {
    (!known.contains(&name)).then(|| Problem::unknown(place, what, name, known.to_vec()))
}
