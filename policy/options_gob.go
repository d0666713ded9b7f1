package policy

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"github.com/sluice/sluice/policy/settings"
	"slices"
)

// optionFields is Options without its methods.
type optionFields Options

// encodedOptions adds what gob omits: a pointer to false, and an empty slice that is not nil.
type encodedOptions struct {
	Fields      optionFields
	SwitchesOff []settings.Key
	HasEnviron  bool
}

// GobEncode encodes the options for another process. JSON would change a path that is not UTF-8.
func (o Options) GobEncode() ([]byte, error) {
	encoded := encodedOptions{Fields: optionFields(o), HasEnviron: o.Environ != nil}
	for key, value := range o.Booleans() {
		if *value != nil && !**value {
			encoded.SwitchesOff = append(encoded.SwitchesOff, key)
		}
	}
	slices.Sort(encoded.SwitchesOff)
	var buffer bytes.Buffer
	err := gob.NewEncoder(&buffer).Encode(encoded)
	return buffer.Bytes(), err
}

// GobDecode reads what GobEncode wrote.
func (o *Options) GobDecode(data []byte) error {
	var encoded encodedOptions
	if err := gob.NewDecoder(bytes.NewReader(data)).Decode(&encoded); err != nil {
		return fmt.Errorf("decode policy options: %w", err)
	}
	*o = Options(encoded.Fields)
	if encoded.HasEnviron && o.Environ == nil {
		o.Environ = []string{}
	}
	for _, key := range encoded.SwitchesOff {
		target := o.Booleans()[key]
		if target == nil {
			return fmt.Errorf("decode policy options: unknown boolean %s", key)
		}
		*target = new(false)
	}
	return nil
}
