//! The `tools` and `delegates` of an agent that picks its own calls.

use globset::{Glob, GlobMatcher};
use indexmap::IndexMap;

use super::{AgentSpec, Names};
use crate::{Place, Problem};

/// What a model or a program may call.
pub(crate) struct Reach {
    /// The patterns for each server's tools.
    pub(crate) tools: IndexMap<String, Vec<GlobMatcher>>,
    pub(crate) delegates: Vec<String>,
}

impl Reach {
    pub(crate) fn compile(
        spec: &AgentSpec,
        names: Option<Names<'_>>,
        place: &Place,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let mut tools = IndexMap::<_, Vec<_>>::new();
        for (index, text) in spec.tools.iter().enumerate() {
            match pattern(text, "tool", names, &place.key("tools").index(index)) {
                Ok((server, glob)) => tools.entry(server.to_owned()).or_default().push(glob),
                Err(problem) => problems.push(problem),
            }
        }
        for (index, name) in spec.delegates.iter().enumerate() {
            if let Some(names) = names.filter(|names| !names.agents.contains(&name.as_str())) {
                let place = place.key("delegates").index(index);
                let known = names.agents.to_vec();
                problems.push(Problem::unknown(&place, "agent", name, known));
            }
        }
        Self {
            tools,
            delegates: spec.delegates.clone(),
        }
    }

    pub(crate) fn has_tool(&self, server: &str, tool: &str) -> bool {
        let mut patterns = self.tools.get(server).into_iter().flatten();
        patterns.any(|pattern| pattern.is_match(tool))
    }
}

/// Reads `SERVER.GLOB`, for things of this `kind`.
pub(crate) fn pattern<'a>(
    text: &'a str,
    kind: &str,
    names: Option<Names<'_>>,
    place: &Place,
) -> Result<(&'a str, GlobMatcher), Problem> {
    let Some((server, tool)) = text.split_once('.').filter(|(_, tool)| !tool.is_empty()) else {
        let problem = Problem::new(place, format!("`{text}` is not a {kind}'s name"));
        let rest = kind.to_uppercase();
        let advice = format!("write SERVER.{rest}, or SERVER.* for all of a server's {kind}s");
        return Err(problem.suggest(advice));
    };
    if let Some(names) = names.filter(|names| !names.servers.contains(&server)) {
        return Err(Problem::unknown(
            place,
            "MCP server",
            server,
            names.servers.to_vec(),
        ));
    }
    let glob = Glob::new(tool).map_err(|error| Problem::new(place, error.to_string()))?;
    Ok((server, glob.compile_matcher()))
}
