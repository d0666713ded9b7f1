package inherited

// Read returns the zero value: Windows has none of the attributes.
func Read() (Attributes, error) { return Attributes{}, nil }
