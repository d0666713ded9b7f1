package store

// Usage is a directory that is private to a project.
type Usage struct {
	// Path is where commands see it, and Dir where the host keeps it.
	Path  string `json:"path"`
	Dir   string `json:"dir"`
	Bytes int64  `json:"bytes"`
}
