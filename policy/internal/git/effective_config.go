package git

import "github.com/sluice/sluice/policy/gitconfig"

// GetConfig returns the user's entries followed by the repository's.
func (s *State) GetConfig() gitconfig.Config { return s.mergeConfigs() }
