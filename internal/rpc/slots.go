package rpc

// SlotKinds lists the kinds of slot.
var SlotKinds = [...]SlotKind{SlotKind_SLOT_KIND_CALL, SlotKind_SLOT_KIND_CONNECTION}

// DefaultConnections is how many connection slots an instance has, unless its Function says.
const DefaultConnections = 1000 // +limit=default-instance-websockets
