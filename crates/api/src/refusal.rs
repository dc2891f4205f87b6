//! Why the API server refused to write an object, in a form that code can act on.

use stanchion_model::ObjectId;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    pub stage: RefusalStage,
    /// What the object refers to and does not exist, such as a Pod's PriorityClass.
    pub missing: Vec<ObjectId>,
    /// The objects that the refusal rests on, such as a ResourceQuota or the Service that holds a
    /// node port. Changing or deleting one of them may lift it.
    pub obstacles: Vec<ObjectId>,
    /// Only the update is refused: a dry run has admitted the same object as a new one.
    pub is_immutable: bool,
}

/// The part of the API server that refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RefusalStage {
    /// The kind's schema, its validation or its CEL rules.
    Validation,
    /// Built-in admission: quotas, limit ranges, Pod Security, and the checks of references.
    AdmissionPlugin,
    /// An admission webhook or a ValidatingAdmissionPolicy.
    Policy,
}

impl Refusal {
    pub fn at(stage: RefusalStage) -> Self {
        Self { stage, missing: Vec::new(), obstacles: Vec::new(), is_immutable: false }
    }

    /// The object whose change may lift the refusal. All that is missing must come, while any one
    /// obstacle may be the cause.
    pub fn lifted_by(&self, changes: impl Fn(&ObjectId) -> bool) -> Option<&ObjectId> {
        if !self.missing.iter().all(&changes) {
            return None;
        }
        self.causes().find(|id| changes(id))
    }

    /// What is missing, and the obstacles.
    pub fn causes(&self) -> impl Iterator<Item = &ObjectId> {
        self.missing.iter().chain(&self.obstacles)
    }
}
