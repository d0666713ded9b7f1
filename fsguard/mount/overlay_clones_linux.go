package mount

import "golang.org/x/sys/unix"

// overlayClones has, by path, the detached mounts for a plan's Overlay steps. They are made while the other steps run.
type overlayClones map[string]chan overlayClone

// overlayClone has noDescriptor and no error where overlays are unavailable.
type overlayClone struct {
	tree int
	err  error
}

// startCloningOverlays works on another thread, because the caller's has the command's mount namespace.
func startCloningOverlays(steps []Step) overlayClones {
	clones := overlayClones{}
	var specs []OverlaySpec
	var results []chan overlayClone
	for _, step := range steps {
		if step.Op == Overlay && step.LayerDir != "" {
			clones[step.Path] = make(chan overlayClone, 1)
			specs = append(specs, OverlaySpec{Path: step.Path, LayerDir: step.LayerDir})
			results = append(results, clones[step.Path])
		}
	}
	go func() {
		for index, spec := range specs {
			results[index] <- cloneOverlay(spec)
		}
	}()
	return clones
}

func cloneOverlay(spec OverlaySpec) overlayClone {
	overlay, _, err := overlays.acquire(spec, noDescriptor)
	if overlay == nil || err != nil {
		return overlayClone{noDescriptor, err}
	}
	tree, err := overlay.cloneMount()
	return overlayClone{tree, err}
}

// takeMount returns the detached mount for step: the overlay, or else the directory step.Source with attr.
func (c overlayClones) takeMount(step Step, attr unix.MountAttr) (int, error) {
	if result, isStarted := c[step.Path]; isStarted {
		delete(c, step.Path)
		if clone := <-result; clone.tree != noDescriptor || clone.err != nil {
			return clone.tree, clone.err
		}
	}
	return Clone(unix.AT_FDCWD, step.Source, attr)
}

// close releases the mounts that were not taken.
func (c overlayClones) close() {
	for path, result := range c {
		delete(c, path)
		go func() {
			if clone := <-result; clone.err == nil && clone.tree != noDescriptor {
				unix.Close(clone.tree)
			}
		}()
	}
}
