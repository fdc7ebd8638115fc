package api

// Annotations that poolctl sets on a ControllerRevision. They stand in for an owner
// reference, for which the garbage collector would delete a restored revision.
const (
	// AnnotationFunctionUID is the UID of the Function that the revision belongs to.
	AnnotationFunctionUID = "simmer.dev/function-uid"
	// AnnotationRevisionUID is its own UID. A copy that was exported and applied has another.
	AnnotationRevisionUID = "simmer.dev/revision-uid"
)
