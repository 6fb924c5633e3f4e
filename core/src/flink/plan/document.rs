//! The JSON of all three formats, as far as it bears on scheduling.

use std::fmt;

use hashbrown::HashMap;
use serde::{Deserialize, Deserializer, de};

use super::error::PlanError;

/// The top level. Job details hold a plan, and a plan may also stand alone.
#[derive(Deserialize)]
#[serde(expecting = "an object")]
pub(super) struct Document {
    pub(super) name: Option<String>,
    #[serde(rename = "job-type", alias = "type")]
    pub(super) job_type: Option<String>,
    #[serde(rename = "schedulerType")]
    pub(super) scheduler: Option<String>,
    #[serde(rename = "pending-operators")]
    pub(super) pending_operators: Option<u64>,
    pub(super) vertices: Option<Vec<Details>>,
    pub(super) plan: Option<Box<Document>>,
    pub(super) nodes: Option<Vec<Node>>,
}

#[derive(Deserialize)]
#[serde(expecting = "a node")]
pub(super) struct Node {
    pub(super) id: Id,
    pub(super) parallelism: Count,
    /// The operator's name, in a stream graph.
    #[serde(rename = "type")]
    pub(super) operator: Option<String>,
    pub(super) pact: Option<String>,
    pub(super) description: Option<String>,
    #[serde(alias = "predecessors")]
    inputs: Option<Vec<Input>>,
}

#[derive(Deserialize)]
#[serde(expecting = "an input")]
pub(super) struct Input {
    pub(super) id: Id,
    pub(super) ship_strategy: Option<String>,
    pub(super) exchange: Option<String>,
    /// Only the DataSet API writes this.
    pub(super) exchange_mode: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", expecting = "a vertex")]
pub(super) struct Details {
    pub(super) id: Id,
    pub(super) name: Option<String>,
    pub(super) parallelism: Option<Count>,
    pub(super) max_parallelism: Option<Count>,
    pub(super) slot_sharing_group_id: Option<String>,
    pub(super) status: Option<String>,
    pub(super) duration: Option<i64>,
    pub(super) metrics: Option<Metrics>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object of metrics")]
pub(super) struct Metrics {
    #[serde(rename = "write-bytes")]
    pub(super) bytes_written: Option<i64>,
}

/// A parallelism, which is -1 until it is decided. The DataSet API writes it as text.
#[derive(Clone, Copy)]
pub(super) struct Count(pub(super) Option<u32>);

impl<'de> Deserialize<'de> for Count {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Count;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a parallelism")
            }

            fn visit_str<E: de::Error>(self, text: &str) -> Result<Count, E> {
                match text.trim().parse() {
                    Ok(number) => self.visit_i128(number),
                    Err(_) if text == "default" => Ok(Count(None)),
                    Err(_) => Err(E::invalid_type(de::Unexpected::Str(text), &self)),
                }
            }

            fn visit_i64<E: de::Error>(self, number: i64) -> Result<Count, E> {
                self.visit_i128(number.into())
            }

            fn visit_u64<E: de::Error>(self, number: u64) -> Result<Count, E> {
                self.visit_i128(number.into())
            }

            fn visit_i128<E: de::Error>(self, number: i128) -> Result<Count, E> {
                match u32::try_from(number) {
                    Ok(count) => Ok(Count(Some(count))),
                    Err(_) if number == -1 => Ok(Count(None)),
                    Err(_) => Err(E::custom(format!("{number} is not a possible parallelism"))),
                }
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

/// Hexadecimal digits, held in lower case, or in a stream graph a number.
pub(super) struct Id {
    pub(super) text: String,
    is_number: bool,
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl de::Visitor<'_> for Visitor {
            type Value = Id;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("an id")
            }

            fn visit_str<E>(self, text: &str) -> Result<Id, E> {
                Ok(Id { text: text.trim().to_ascii_lowercase(), is_number: false })
            }

            fn visit_i64<E>(self, number: i64) -> Result<Id, E> {
                Ok(Id { text: number.to_string(), is_number: true })
            }

            fn visit_u64<E>(self, number: u64) -> Result<Id, E> {
                Ok(Id { text: number.to_string(), is_number: true })
            }
        }

        deserializer.deserialize_any(Visitor)
    }
}

impl Document {
    pub(super) fn parse(text: &str) -> Result<Self, PlanError> {
        let text = text.trim_start_matches('\u{feff}');
        // A number that is cut short would be reported as an invalid one.
        serde_json::from_str(text.trim_end_matches(['-', '.'])).map_err(|error| {
            if error.is_eof() {
                return PlanError::CutOff { line: error.line() };
            }
            // The message may quote a value of any length, and ends with the position.
            let message = error.to_string();
            PlanError::Malformed(match message.char_indices().nth(200) {
                Some((cut, _)) => format!("{}... at line {}", &message[..cut], error.line()),
                None => message,
            })
        })
    }

    pub(super) fn is_stream_graph(&self) -> bool {
        let is_operator = |node: &Node| node.id.is_number || node.operator.is_some();
        self.plan.is_none() && self.nodes.iter().flatten().any(is_operator)
    }
}

impl Node {
    pub(super) fn inputs(&self) -> &[Input] {
        self.inputs.as_deref().unwrap_or_default()
    }
}

/// For each node, the positions of the nodes that it reads from.
pub(super) fn producers(nodes: &[Node]) -> Result<Vec<Vec<usize>>, PlanError> {
    let mut positions = HashMap::with_capacity(nodes.len());
    for (position, node) in nodes.iter().enumerate() {
        if positions.insert(&node.id.text, position).is_some() {
            return Err(PlanError::RepeatedNode(node.id.text.clone()));
        }
    }
    let find = |Input { id, .. }: &Input| {
        positions.get(&id.text).copied().ok_or_else(|| PlanError::UnknownNode(id.text.clone()))
    };
    nodes.iter().map(|node| node.inputs().iter().map(find).collect()).collect()
}
