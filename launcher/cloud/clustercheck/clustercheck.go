// Package clustercheck finds out whether a user can start sessions on a cluster. It changes nothing there: a session's
// objects are submitted as a dry run, which passes through authorization, admission and quota.
//
// It is part of `sluice doctor`, and not a supported API.
package clustercheck

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilversion "k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/launcher/cloud"
	"github.com/sluice/sluice/launcher/cloud/kube"
	"github.com/sluice/sluice/launcher/cloud/manifests"
	"github.com/sluice/sluice/policy/textutil"
)

// minimumVersion is the first Kubernetes that enables hostUsers and procMount by default.
const minimumVersion = "1.33"

// probeSpec describes the session that is submitted. Its objects get generated names, which no session has.
var probeSpec = cloud.Spec{ID: "doctor", Name: "doctor", Project: "doctor"}

type checker struct {
	backend *kube.Backend
	client  *rest.RESTClient
	admin   kube.AdminConfig
}

// Run returns a description of each check that passed, and the error of the first that failed.
// Each check depends on the earlier ones.
func Run(ctx context.Context, backend *kube.Backend) (details []string, err error) {
	c := &checker{backend: backend}
	c.client, err = rest.UnversionedRESTClientFor(dynamic.ConfigFor(backend.RESTConfig()))
	if err != nil {
		return nil, err
	}
	for _, check := range []func(context.Context) (string, error){
		c.checkVersion, c.checkPermissions, c.checkAdminConfig, c.checkPod, c.checkPodPolicy, c.checkStorage,
	} {
		detail, err := check(ctx)
		if err != nil {
			return details, err
		}
		details = append(details, detail)
	}
	return details, nil
}

func sendRequest[Response any](ctx context.Context, request *rest.Request) (*Response, error) {
	result := request.Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	data, err := result.Raw()
	if err != nil {
		return nil, err
	}
	response := new(Response)
	return response, json.Unmarshal(data, response)
}

// submitObject returns object as the API server would store it.
func submitObject[Object any](ctx context.Context, c *checker, collection string, object *Object) (*Object, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	request := c.client.Post().AbsPath(collection).Param("dryRun", metav1.DryRunAll)
	return sendRequest[Object](ctx, request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body))
}

func (c *checker) formatCollectionPath(resource string) string {
	return path.Join("/api/v1/namespaces", c.backend.Namespace(), resource)
}

func generateName(metadata *metav1.ObjectMeta) {
	metadata.GenerateName = metadata.Name + "-"
	metadata.Name = ""
}

func (c *checker) checkVersion(ctx context.Context) (string, error) {
	host := c.backend.RESTConfig().Host
	info, err := sendRequest[version.Info](ctx, c.client.Get().AbsPath("/version"))
	if err != nil {
		return "", &textutil.HintError{
			Err:  fmt.Errorf("query the API server %s: %w", host, err),
			Hint: "check the server and the credentials of the kubeconfig's context that cloud.context names",
		}
	}
	actual, err := utilversion.ParseGeneric(info.GitVersion)
	if err != nil {
		return "", fmt.Errorf("read the version of %s: %w", host, err)
	}
	if actual.LessThan(utilversion.MustParseGeneric(minimumVersion)) {
		return "", fmt.Errorf("%s runs Kubernetes %s; sessions need %s or later", host, actual, minimumVersion)
	}
	return fmt.Sprintf("%s runs Kubernetes %s", host, actual), nil
}

func (c *checker) checkPermissions(ctx context.Context) (string, error) {
	namespace := c.backend.Namespace()
	var missing []string
	for _, permission := range manifests.ListUserPermissions() {
		resource, subresource, _ := strings.Cut(permission.Resource, "/")
		var missingVerbs []string
		for _, verb := range permission.Verbs {
			review := new(authorizationv1.SelfSubjectAccessReview)
			review.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
				Namespace: namespace, Verb: verb, Group: permission.Group, Resource: resource, Subresource: subresource,
			}
			review, err := submitObject(ctx, c, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews", review)
			if err != nil {
				return "", fmt.Errorf("query the permission to %s %s: %w", verb, permission.Resource, err)
			}
			if !review.Status.Allowed {
				missingVerbs = append(missingVerbs, verb)
			}
		}
		if len(missingVerbs) > 0 {
			missing = append(missing, fmt.Sprintf("%s (%s)", permission.Resource, strings.Join(missingVerbs, ", ")))
		}
	}
	if len(missing) > 0 {
		return "", &textutil.HintError{
			Err:  fmt.Errorf("you lack permissions in the namespace %s: %s", namespace, strings.Join(missing, ", ")),
			Hint: "set cloud.namespace to yours; an administrator makes one with sluice cloud setup",
		}
	}
	return "you have the permissions for sessions in the namespace " + namespace, nil
}

func (c *checker) checkAdminConfig(ctx context.Context) (detail string, err error) {
	c.admin, err = c.backend.GetAdminConfig(ctx)
	return "sluice's programs come from the image " + c.admin.SluiceImage, err
}

func (c *checker) submitPod(ctx context.Context, hasServiceAccountToken bool) error {
	pod, err := kube.BuildPod(probeSpec, c.admin)
	if err != nil {
		return err
	}
	generateName(&pod.ObjectMeta)
	pod.Spec.AutomountServiceAccountToken = &hasServiceAccountToken
	_, err = submitObject(ctx, c, c.formatCollectionPath("pods"), pod)
	return err
}

// isDeniedBy reports whether err is from the admission policy policyName. The API server names it only in the message.
func isDeniedBy(err error, policyName string) bool {
	return err != nil && strings.Contains(err.Error(), "ValidatingAdmissionPolicy '"+policyName+"'")
}

func (c *checker) checkPod(ctx context.Context) (string, error) {
	err := c.submitPod(ctx, false)
	if isDeniedBy(err, manifests.SwitchPolicy) {
		return "", &textutil.HintError{
			Err:  errors.New("cloud sessions are switched off"),
			Hint: "an administrator enables them with: " + manifests.EnableCommand,
		}
	}
	if err != nil {
		return "", fmt.Errorf("the cluster rejects a session's pod: %w", err)
	}
	return "sessions are switched on, and the cluster accepts a session's pod", nil
}

// checkPodPolicy detects a partial installation: kubectl apply goes on to grant the role after a policy has failed.
func (c *checker) checkPodPolicy(ctx context.Context) (string, error) {
	err := c.submitPod(ctx, true)
	if isDeniedBy(err, manifests.PodPolicy) {
		return "the admission policy " + manifests.PodPolicy + " constrains pods", nil
	}
	if err != nil {
		return "", fmt.Errorf("test the admission policy %s: %w", manifests.PodPolicy, err)
	}
	return "", &textutil.HintError{
		Err:  fmt.Errorf("the admission policy %s does not constrain pods in this namespace", manifests.PodPolicy),
		Hint: "an administrator must apply all the manifests of sluice cloud setup",
	}
}

func (c *checker) checkStorage(ctx context.Context) (string, error) {
	claim, err := kube.BuildClaim(probeSpec, c.admin)
	if err != nil {
		return "", err
	}
	generateName(&claim.ObjectMeta)
	claim, err = submitObject(ctx, c, c.formatCollectionPath("persistentvolumeclaims"), claim)
	if err != nil {
		return "", fmt.Errorf("the cluster rejects a session's volume claim: %w", err)
	}
	const hint = "an administrator names an existing class with sluice cloud setup --storage-class"
	if claim.Spec.StorageClassName == nil {
		return "", &textutil.HintError{Err: errors.New("the cluster has no default storage class"), Hint: hint}
	}
	className := *claim.Spec.StorageClassName
	err = c.client.Get().AbsPath("/apis/storage.k8s.io/v1/storageclasses", className).Do(ctx).Error()
	if err != nil && !apierrors.IsForbidden(err) {
		return "", &textutil.HintError{Err: fmt.Errorf("get the storage class: %w", err), Hint: hint}
	}
	return "volumes have the storage class " + className, nil
}
