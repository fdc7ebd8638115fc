package rpc

// StoreUnreachable is what callers are told of a StoreAttempt that has an error.
const StoreUnreachable = "the code could not be fetched from Simmer's store; check its pods and their nodes, and that network policies let the pool reach it"
