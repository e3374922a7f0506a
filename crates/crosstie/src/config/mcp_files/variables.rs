//! The `${...}` of editors.

use std::path::{MAIN_SEPARATOR_STR, PathBuf};

use crosstie_agents::expr::Environment;
use crosstie_engine::secrets;
use serde_json::Value;

/// What the variables of one file stand for.
#[derive(Clone)]
pub(super) struct Variables {
    pub(super) workspace: PathBuf,
    /// The values that VS Code would ask its user for.
    inputs: Vec<Value>,
}

impl Variables {
    pub(super) fn new(workspace: PathBuf, inputs: Option<&Value>) -> Self {
        let inputs = inputs.and_then(Value::as_array);
        Self {
            workspace,
            inputs: inputs.cloned().unwrap_or_default(),
        }
    }

    /// Fills in a text. Each variable that cannot be had is added to `lacks`, with its remedy.
    ///
    /// A `${NAME}` for which `is_the_programs` holds is left for the program to fill in.
    pub(super) fn expand(
        &self,
        mut text: &str,
        environment: &Environment,
        is_the_programs: &dyn Fn(&str) -> bool,
        lacks: &mut Vec<String>,
    ) -> String {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${")
            && let Some((variable, rest)) = after.split_once('}')
        {
            expanded += before;
            match self.value(variable, environment) {
                _ if is_the_programs(variable) => expanded.extend(["${", variable, "}"]),
                Ok(value) => expanded += &value,
                Err(lack) if lacks.contains(&lack) => {}
                Err(lack) => lacks.push(lack),
            }
            text = rest;
        }
        expanded + text
    }

    fn value(&self, variable: &str, environment: &Environment) -> Result<String, String> {
        let set = |name: &str| environment.get(name).cloned();
        let needed = |name: &str| set(name).ok_or_else(|| unset(variable, name));
        let workspace = &self.workspace;
        match variable.split_once(':') {
            Some(("input", id)) => {
                let name = input_variable(id);
                let input = self.inputs.iter().find(|input| input["id"] == id);
                let default = input.and_then(|input| input["default"].as_str());
                let value = set(&name).or(default.map(Into::into));
                let value = value.ok_or_else(|| unset(variable, &name))?;
                if input.is_some_and(|input| input["password"] == true) {
                    secrets::add(&value);
                }
                Ok(value)
            }
            Some(("env", name)) => needed(name),
            Some((name, default)) if default.starts_with('-') => {
                let value = set(name).filter(|value| !value.is_empty());
                Ok(value.unwrap_or_else(|| default[1..].to_owned()))
            }
            Some(_) => Err(format!(
                "only an editor knows `${{{variable}}}`, so write its value out, or give that \
                 setting under `mcp`"
            )),
            None => match variable {
                "workspaceFolder" | "workspaceRoot" | "cwd" => Ok(workspace.display().to_string()),
                "workspaceFolderBasename" => {
                    let name = workspace.file_name().unwrap_or_default();
                    Ok(name.display().to_string())
                }
                "userHome" => needed("HOME"),
                "pathSeparator" | "/" => Ok(MAIN_SEPARATOR_STR.into()),
                name => needed(name),
            },
        }
    }
}

fn unset(variable: &str, name: &str) -> String {
    format!("`${{{variable}}}` has no value, so set {name} in the environment or in `.env`")
}

/// The variable that answers an input: `CROSSTIE_INPUT_API_KEY` for `api-key`.
fn input_variable(id: &str) -> String {
    let id = id.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
    format!("CROSSTIE_INPUT_{}", id.to_ascii_uppercase())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn a_value_is_not_filled_in_again_and_the_rest_stays(
            before in "[a{}é:]{0,6}",
            value in "[A${}é:-]{0,12}",
            after in "[a${é:]{0,6}",
        ) {
            let environment = Environment::from([("A".into(), value.clone())]);
            let (text, mut lacks) = (format!("{before}${{env:A}}{after}"), Vec::new());
            let variables = Variables::new("/".into(), None);
            let expanded = variables.expand(&text, &environment, &|_| false, &mut lacks);
            prop_assert_eq!(expanded, format!("{before}{value}{after}"));
            prop_assert!(lacks.is_empty());
        }
    }
}
