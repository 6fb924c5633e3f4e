//! The body of Flink's `/jobs/:id/resource-requirements`, read and written.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::Bound;

use serde::de::{self, MapAccess};
use serde::{Deserialize, Deserializer, Serialize};

use super::diagnostic::Quoted;
use super::file::decode;
use crate::graph::{JobGraph, Vertex, VertexId};
use crate::job::Context;
use crate::scheduler::{Adaptive, BoundsError};

/// Room for a million vertices, written compactly.
const MAX_BYTES: usize = 128 << 20;

/// Why resource requirements are refused. The job keeps the bounds that it had.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequirementsError {
    /// The input is not JSON of the right shape, or exceeds 128 MiB.
    #[error("invalid resource requirements: {0}")]
    Malformed(String),
    /// No vertex has this id.
    #[error("the job has no vertex with the id {}", Quoted(.0))]
    UnknownVertex(String),
    /// This id appears twice.
    #[error("the id {} appears twice", Quoted(.0))]
    RepeatedVertex(String),
    /// The vertex of this name does not appear. Every vertex must.
    #[error("the requirements leave out vertex {}", Quoted(.0))]
    MissingVertex(String),
    /// The bounds are not possible.
    #[error(transparent)]
    Bounds(#[from] BoundsError),
}

#[derive(Serialize, Deserialize)]
#[serde(expecting = "an object with the key parallelism")]
struct Requirement {
    parallelism: Parallelism,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", expecting = "an object with lowerBound and upperBound")]
struct Parallelism {
    #[serde(deserialize_with = "whole_number")]
    lower_bound: i64,
    #[serde(deserialize_with = "whole_number")]
    upper_bound: i64,
}

/// Scripts also write `6.0` and `"6"`.
fn whole_number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<i64, D::Error> {
    let value = serde_json::Value::deserialize(deserializer)?;
    let number = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok());
    number.filter(|number| number.fract() == 0.0).map(|number| number as i64).ok_or_else(|| {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        de::Error::custom(format_args!("the bound {} is not a whole number", Quoted(&text)))
    })
}

/// Keeps repeated ids, of which a map would drop all but one.
struct Body(Vec<(String, Requirement)>);

impl<'de> Deserialize<'de> for Body {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> de::Visitor<'de> for Body {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object keyed by vertex id")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }
}

impl Adaptive {
    /// [Sets the bounds](Self::set_bounds) of every vertex from Flink's JSON, such as
    /// `{"<id>":{"parallelism":{"lowerBound":1,"upperBound":6}}}`. This needs the `flink` feature.
    ///
    /// An id is a vertex's [`uid`](Vertex::uid), or else its index in 32 hexadecimal digits.
    /// A bound of -1 is open.
    ///
    /// # Errors
    /// See [`RequirementsError`].
    pub fn set_resource_requirements(
        &mut self,
        cx: &mut Context,
        json: impl AsRef<[u8]>,
    ) -> Result<(), RequirementsError> {
        let bounds = parse(json.as_ref(), cx.graph())?;
        Ok(self.set_bounds(cx, bounds)?)
    }

    /// The bounds of the job that `graph` belongs to, as the JSON that
    /// [`set_resource_requirements`](Self::set_resource_requirements) takes.
    pub fn resource_requirements(&self, graph: &JobGraph) -> String {
        let entries = graph.vertices().filter_map(|(id, vertex)| {
            let (lower, upper) = self.bounds(id)?.into_inner();
            let parallelism = Parallelism { lower_bound: lower.into(), upper_bound: upper.into() };
            Some((flink_id(id, vertex), Requirement { parallelism }))
        });
        serde_json::to_string(&entries.collect::<BTreeMap<_, _>>()).expect("the keys are strings")
    }
}

fn flink_id(id: VertexId, vertex: &Vertex) -> String {
    vertex.uid().map_or_else(|| format!("{:032x}", id.index()), str::to_owned)
}

type Bounds = (Bound<u32>, Bound<u32>);

fn parse(json: &[u8], graph: &JobGraph) -> Result<Vec<(VertexId, Bounds)>, RequirementsError> {
    if json.len() > MAX_BYTES {
        return Err(RequirementsError::Malformed("they exceed 128 MiB".to_owned()));
    }
    let Body(body) = serde_json::from_str(&decode(json))
        .map_err(|error| RequirementsError::Malformed(error.to_string()))?;
    let ids: BTreeMap<_, _> = graph.vertices().map(|(id, v)| (flink_id(id, v), id)).collect();
    let mut found = vec![None; graph.vertices().len()];
    for (key, Requirement { parallelism }) in body {
        // Hexadecimal digits may come in either case.
        let Some(id) = ids.get(&key).or_else(|| ids.get(&key.to_ascii_lowercase())) else {
            return Err(RequirementsError::UnknownVertex(key));
        };
        let bounds = (bound(&key, parallelism.lower_bound)?, bound(&key, parallelism.upper_bound)?);
        if found[id.index()].replace(bounds).is_some() {
            return Err(RequirementsError::RepeatedVertex(key));
        }
    }
    let complete = graph.vertices().zip(found).map(|((id, vertex), bounds)| {
        Ok((id, bounds.ok_or_else(|| RequirementsError::MissingVertex(vertex.name().to_owned()))?))
    });
    complete.collect()
}

fn bound(key: &str, number: i64) -> Result<Bound<u32>, RequirementsError> {
    match u32::try_from(number) {
        Ok(bound) => Ok(Bound::Included(bound)),
        Err(_) if number == -1 => Ok(Bound::Unbounded),
        Err(_) => Err(RequirementsError::Malformed(format!(
            "the bound {number} of {} is neither a parallelism nor -1",
            Quoted(key)
        ))),
    }
}
