package main

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/cmd/internal/doctor"
	"github.com/sluice/sluice/launcher/cloud/clustercheck"
	"github.com/sluice/sluice/launcher/cloud/kube"
	"github.com/sluice/sluice/policy"
)

// clusterCheckTimeout bounds all checks together.
const clusterCheckTimeout = 20 * time.Second

func newClusterCheckCommand(options *policy.Options) *cobra.Command {
	return &cobra.Command{
		Use: doctor.ClusterCommand, Hidden: true, Args: cobra.NoArgs,
		RunE: func(c *cobra.Command, _ []string) error {
			ctx, cancel := context.WithTimeout(c.Context(), clusterCheckTimeout)
			defer cancel()
			return json.NewEncoder(os.Stdout).Encode(checkCluster(ctx, options))
		},
	}
}

func checkCluster(ctx context.Context, options *policy.Options) []doctor.Result {
	t, err := openTarget(options)
	if err != nil {
		return doctor.ConvertError(err)
	}
	backend, isCluster := t.backend.(*kube.Backend)
	if !isCluster {
		return doctor.ConvertError(errors.New("cloud.context names no cluster"))
	}
	details, err := clustercheck.Run(ctx, backend)
	var results []doctor.Result
	for _, detail := range details {
		results = append(results, doctor.Result{Health: doctor.OK, Detail: detail})
	}
	if err != nil {
		results = append(results, doctor.ConvertError(err)...)
	}
	return results
}
