package backend

// PortLister is implemented by a [Process] whose sandbox has its own loopback interface.
type PortLister interface {
	// ListUnpublishedPorts returns the fixed TCP ports on which a command listens and that the host cannot reach.
	ListUnpublishedPorts() []uint16
}
