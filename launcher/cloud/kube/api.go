package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/sluice/sluice/launcher/cloud"
)

const (
	// outageTimeout is how long a request is retried, which covers a restart of the API server.
	outageTimeout  = 45 * time.Second
	requestTimeout = 40 * time.Second
	retryInterval  = 250 * time.Millisecond
)

// newRESTClient registers only the core types: client-go's clientset would double the build time and size.
func newRESTClient(restConfig *rest.Config) (*rest.RESTClient, error) {
	scheme := runtime.NewScheme()
	if err := corev1.AddToScheme(scheme); err != nil {
		return nil, err
	}
	config := rest.CopyConfig(restConfig)
	config.APIPath = "/api"
	config.GroupVersion = &corev1.SchemeGroupVersion
	config.ContentType = runtime.ContentTypeJSON
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	return rest.RESTClientFor(config)
}

// collection is the objects of one kind in one namespace. Its methods retry while the API server is unavailable,
// so a write may be sent twice.
type collection[Object any] struct {
	client *rest.RESTClient
	path   string
}

// find returns nil if there is no such object.
func (c collection[Object]) find(ctx context.Context, name string) (*Object, error) {
	object, err := decodeResponse[Object](sendRequest(ctx, c.client, c.client.Get().AbsPath(c.path, name)))
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return object, err
}

func (c collection[Object]) list(ctx context.Context, options metav1.ListOptions) ([]Object, error) {
	request := c.client.Get().
		AbsPath(c.path).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion)
	list, err := decodeResponse[struct{ Items []Object }](sendRequest(ctx, c.client, request))
	if err != nil {
		return nil, err
	}
	return list.Items, nil
}

func (c collection[Object]) create(ctx context.Context, object *Object) (*Object, error) {
	return c.write(ctx, c.client.Post().AbsPath(c.path), object)
}

// update fails with a conflict if the object has changed since it was read.
func (c collection[Object]) update(ctx context.Context, name string, object *Object) (*Object, error) {
	return c.write(ctx, c.client.Put().AbsPath(c.path, name), object)
}

func (c collection[Object]) write(ctx context.Context, request *rest.Request, object *Object) (*Object, error) {
	body, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	request.SetHeader("Content-Type", runtime.ContentTypeJSON).Body(body)
	return decodeResponse[Object](sendRequest(ctx, c.client, request))
}

// remove succeeds if the object is already gone. If uid is not empty, it spares a successor with the same name.
func (c collection[Object]) remove(ctx context.Context, name string, uid types.UID) error {
	options := &metav1.DeleteOptions{}
	if uid != "" {
		options.Preconditions = &metav1.Preconditions{UID: &uid}
	}
	_, err := sendRequest(ctx, c.client, c.client.Delete().AbsPath(c.path, name).Body(options))
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) {
		return nil
	}
	return err
}

func decodeResponse[Value any](body []byte, err error) (*Value, error) {
	if err != nil {
		return nil, err
	}
	var value Value
	if err := json.Unmarshal(body, &value); err != nil {
		return nil, fmt.Errorf("decode the API server's response: %w", err)
	}
	return &value, nil
}

func sendRequest(ctx context.Context, client *rest.RESTClient, request *rest.Request) ([]byte, error) {
	deadline := time.Now().Add(outageTimeout)
	for {
		result := request.Timeout(requestTimeout).Do(ctx)
		err := result.Error() // unlike the error of Raw, it has the server's message
		if err == nil {
			return result.Raw()
		}
		if ctx.Err() != nil || !isTransient(ctx, client, err) {
			return nil, err
		}
		if time.Now().After(deadline) {
			return nil, fmt.Errorf("the cluster has been unavailable for %s: %w", outageTimeout, err)
		}
		reportProgress(ctx, "waiting for the API server: "+err.Error())
		if err := sleep(ctx, retryInterval); err != nil {
			return nil, err
		}
	}
}

func isTransient(ctx context.Context, client *rest.RESTClient, err error) bool {
	if statusErr, hasStatus := errors.AsType[*apierrors.StatusError](err); hasStatus {
		code := statusErr.ErrStatus.Code
		if code == http.StatusForbidden { // an API server that is starting denies everything until it has read its roles
			return client.Get().AbsPath("/readyz").Timeout(requestTimeout).Do(ctx).Error() != nil
		}
		// The quota controller reports concurrent creations as a conflict over the ResourceQuota.
		details := statusErr.ErrStatus.Details
		isQuotaConflict := apierrors.IsConflict(err) && details != nil && details.Kind == "resourcequotas"
		return isQuotaConflict || code == http.StatusTooManyRequests || code >= http.StatusInternalServerError
	}
	if dnsErr, isDNSErr := errors.AsType[*net.DNSError](err); isDNSErr {
		return !dnsErr.IsNotFound
	}
	if opErr, isOpErr := errors.AsType[*net.OpError](err); isOpErr {
		return opErr.Op != "remote error" // a TLS alert, such as for an expired client certificate
	}
	return errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, io.EOF) || utilnet.IsTimeout(err) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err)
}

type progressKey struct{}

// withProgress returns a context whose requests report an outage. Consecutive equal texts are reported once.
func withProgress(ctx context.Context, report cloud.ReportProgress) context.Context {
	if report == nil {
		return ctx
	}
	var lastText string
	return context.WithValue(ctx, progressKey{}, cloud.ReportProgress(func(text string) {
		if text != lastText {
			lastText = text
			report(text)
		}
	}))
}

func reportProgress(ctx context.Context, text string) {
	if report, hasReport := ctx.Value(progressKey{}).(cloud.ReportProgress); hasReport {
		report(text)
	}
}

func sleep(ctx context.Context, duration time.Duration) error {
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-time.After(duration):
		return nil
	}
}
