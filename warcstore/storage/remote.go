package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
)

// How long a store may be silent. A reader is waiting for the first, and nobody for the second.
const (
	readPatience  = 5 * time.Second
	otherPatience = 30 * time.Second
)

var (
	// ErrRefused means that the store is there, and will not do what was asked. It is an [ErrUnavailable].
	ErrRefused = fmt.Errorf("%w", ErrUnavailable)
	// ErrSettings means that the AWS variables or files are at fault.
	ErrSettings = errors.New("cannot use the AWS settings")
	errSilent   = errors.New("the store did not answer in time")
)

// remote is the objects directly under one prefix of a bucket.
type remote struct {
	client         *s3.Client
	bucket, prefix string
	// life ends all requests when the storage is closed.
	life context.Context //nolint:containedctx // a ReadAt takes none
}

// connect reads the AWS variables and files. Without credentials, requests go unsigned, as a public bucket allows.
func connect(life context.Context, bucket, prefix string) (*remote, error) {
	settings, err := config.LoadDefaultConfig(life,
		config.WithDefaultRegion("us-east-1"),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.MaxIdleConnsPerHost = t.MaxIdleConns })),
		config.WithRetryer(func() aws.Retryer { return retry.AddWithMaxBackoffDelay(retry.NewStandard(), 100*time.Millisecond) }),
		// Many stores know none of the newer checksums. Uploads carry an MD5, and records a CRC.
		config.WithRequestChecksumCalculation(aws.RequestChecksumCalculationWhenRequired),
		config.WithResponseChecksumValidation(aws.ResponseChecksumValidationWhenRequired),
	)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrSettings, err)
	}
	if _, err := settings.Credentials.Retrieve(life); err != nil {
		if failed, ok := errors.AsType[*smithy.OperationError](err); !ok || failed.Service() != "ec2imds" { // the last place to be tried
			return nil, fmt.Errorf("%w: %w", ErrSettings, err)
		}
		settings.Credentials = aws.AnonymousCredentials{}
	}
	client := s3.NewFromConfig(settings, func(o *s3.Options) { o.UsePathStyle = o.BaseEndpoint != nil })
	r := &remote{client, bucket, prefix, life}
	if scheme, _, _ := strings.Cut(strings.ToLower(r.endpoint()), "://"); r.endpoint() != "" && scheme != "http" && scheme != "https" {
		return nil, fmt.Errorf("%w: the endpoint %q must begin with https:// or http://", ErrSettings, r.endpoint())
	}
	return r, nil
}

func (r *remote) endpoint() string { return aws.ToString(r.client.Options().BaseEndpoint) }

func (r *remote) url(name string) string { return "s3://" + r.bucket + "/" + r.prefix + name }

// failure words an error for people, and hides its kind: a reply that broke off is not a file that ends early.
func (r *remote) failure(verb, name string, err error) error {
	kind, cause := ErrUnavailable, err.Error()
	if answer, ok := errors.AsType[smithy.APIError](err); ok {
		cause = strings.TrimRight(answer.ErrorCode()+": "+answer.ErrorMessage(), ": .")
	} else if errors.Is(err, errSilent) || errors.Is(err, context.Canceled) {
		return fmt.Errorf("%w: cannot %s %s: %w", kind, verb, r.url(name), errSilent)
	} else if transport, ok := errors.AsType[*url.Error](err); ok {
		cause = transport.Err.Error()
	}
	if status := statusOf(err); status >= 300 && status < 500 && status != http.StatusTooManyRequests && status != http.StatusRequestTimeout {
		kind = ErrRefused
	}
	if statusOf(err) == http.StatusForbidden && r.client.Options().Credentials == nil { // as the client keeps anonymous ones
		cause += " (no credentials were found; a credentials file is not read if it begins with a byte order mark)"
	}
	return fmt.Errorf("%w: cannot %s %s: %s", kind, verb, r.url(name), cause)
}

func responseOf(err error) *http.Response {
	if failed, ok := errors.AsType[*awshttp.ResponseError](err); ok && failed.Response != nil && failed.Response.Response != nil {
		return failed.Response.Response
	}
	return new(http.Response)
}

func statusOf(err error) int { return responseOf(err).StatusCode }

// A watch ends a request when nothing has moved for a while.
type watch struct {
	context.Context //nolint:containedctx // it is one
	cancel          context.CancelCauseFunc
	timer           *time.Timer
	patience        time.Duration
}

func (r *remote) watch(patience time.Duration) *watch {
	ctx, cancel := context.WithCancelCause(r.life)
	return &watch{ctx, cancel, time.AfterFunc(patience, func() { cancel(errSilent) }), patience}
}

func (w *watch) moved() { w.timer.Reset(w.patience) }

func (w *watch) end() {
	w.timer.Stop()
	w.cancel(nil)
}

func infoOf(size *int64, etag *string) Info {
	return Info{aws.ToInt64(size), cmp.Or(strings.Trim(aws.ToString(etag), `"`), "*")}
}

// list gives the objects whose names begin with start. It follows the bucket to its own region.
func (r *remote) list(start string, mayMove bool, each func(name string, info Info)) error {
	w := r.watch(2 * readPatience)
	defer w.end()
	pages := s3.NewListObjectsV2Paginator(r.client, &s3.ListObjectsV2Input{Bucket: &r.bucket, Prefix: new(r.prefix + start), Delimiter: new("/")})
	for ; pages.HasMorePages(); w.moved() {
		page, err := pages.NextPage(w)
		if region := responseOf(err).Header.Get("X-Amz-Bucket-Region"); mayMove && region != "" && region != r.client.Options().Region {
			r.client = s3.New(r.client.Options(), func(o *s3.Options) { o.Region = region })
			return r.list(start, false, each)
		} else if err != nil {
			return r.failure("list", "", err)
		}
		for _, object := range page.Contents {
			if name := strings.TrimPrefix(aws.ToString(object.Key), r.prefix); name != "" && !strings.ContainsAny(name, `/\`) {
				each(name, infoOf(object.Size, object.ETag))
			}
		}
	}
	return nil
}

func (r *remote) head(name string) (Info, error) {
	w := r.watch(readPatience)
	defer w.end()
	found, err := r.client.HeadObject(w, &s3.HeadObjectInput{Bucket: &r.bucket, Key: new(r.prefix + name)})
	if statusOf(err) == http.StatusNotFound {
		return Info{}, &fs.PathError{Op: "stat", Path: r.url(name), Err: fs.ErrNotExist}
	} else if err != nil {
		return Info{}, r.failure("find", name, err)
	}
	return infoOf(found.ContentLength, found.ETag), nil
}

// get returns the bytes from start to end of one version of an object.
func (r *remote) get(name, version string, start, end int64) (io.ReadCloser, error) {
	w := r.watch(readPatience)
	span := fmt.Sprintf("%d-%d", start, end-1)
	found, err := r.client.GetObject(w, &s3.GetObjectInput{Bucket: &r.bucket, Key: new(r.prefix + name), Range: new("bytes=" + span)})
	if err != nil {
		w.end()
		return nil, r.failure("read", name, err)
	}
	body := watchedBody{found.Body, w}
	switch {
	case version != "*" && infoOf(nil, found.ETag).Version != version:
		err = errReplaced
	case start > 0 && !strings.HasPrefix(aws.ToString(found.ContentRange), "bytes "+span+"/"):
		err = errors.New("the store sent another range")
	default:
		return body, nil
	}
	_ = body.Close() // only read from
	return nil, r.failure("read", name, err)
}

var errReplaced = errors.New("it has been replaced or removed")

type watchedBody struct {
	io.ReadCloser
	watch *watch
}

func (b watchedBody) Read(p []byte) (int, error) {
	b.watch.moved()
	return b.ReadCloser.Read(p)
}

func (b watchedBody) Close() error {
	defer b.watch.end()
	return b.ReadCloser.Close()
}
