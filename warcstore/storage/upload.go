package storage

import (
	"bytes"
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"io"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
)

const (
	partSize = 16 << 20
	maxParts = 10_000
)

// upload is one object on its way to the store, which checks each piece against its MD5.
type upload struct {
	*remote
	*watch
	key     string
	content io.ReaderAt
}

// put stores an object, whole or not at all. A large one goes in parts, and
// those that an earlier attempt has stored are not sent again.
func (r *remote) put(name string, content *io.SectionReader) error {
	u := &upload{r, r.watch(otherPatience), r.prefix + name, content}
	defer u.end()
	send := u.sendWhole
	if content.Size() > partSize {
		send = u.sendParts
	}
	if err := send(content.Size()); err != nil {
		return r.failure("write", name, err)
	}
	return nil
}

func (r *remote) putEmpty(name string) error {
	return r.put(name, io.NewSectionReader(bytes.NewReader(nil), 0, 0))
}

func (u *upload) ReadAt(p []byte, offset int64) (int, error) {
	u.moved()
	return u.content.ReadAt(p, offset)
}

func (u *upload) piece(offset, size int64) (body *io.SectionReader, sum []byte, err error) {
	hash := md5.New()
	_, err = io.Copy(hash, io.NewSectionReader(u, offset, size))
	return io.NewSectionReader(u, offset, size), hash.Sum(nil), err
}

func (u *upload) sendWhole(size int64) error {
	body, sum, err := u.piece(0, size)
	if err == nil {
		_, err = u.client.PutObject(u, &s3.PutObjectInput{Bucket: &u.bucket, Key: &u.key, Body: body, ContentMD5: new(base64.StdEncoding.EncodeToString(sum))})
	}
	return err
}

func (u *upload) sendParts(size int64) error {
	id, stored := u.earlierAttempt()
	if id == nil {
		begun, err := u.client.CreateMultipartUpload(u, &s3.CreateMultipartUploadInput{Bucket: &u.bucket, Key: &u.key})
		if err != nil {
			return err
		}
		id = begun.UploadId
	}
	var parts []types.CompletedPart
	for offset, step := int64(0), max(partSize, size/maxParts+1); offset < size; offset += step {
		number := int32(len(parts) + 1)
		body, sum, err := u.piece(offset, min(step, size-offset))
		if err != nil {
			return err
		}
		etag := stored[number]
		if infoOf(nil, etag).Version != hex.EncodeToString(sum) {
			sent, err := u.client.UploadPart(u, &s3.UploadPartInput{
				Bucket: &u.bucket, Key: &u.key, UploadId: id, PartNumber: &number, Body: body, ContentMD5: new(base64.StdEncoding.EncodeToString(sum)),
			})
			if err != nil {
				return err
			}
			etag = sent.ETag
		}
		parts = append(parts, types.CompletedPart{PartNumber: &number, ETag: etag})
	}
	_, err := u.client.CompleteMultipartUpload(u, &s3.CompleteMultipartUploadInput{
		Bucket: &u.bucket, Key: &u.key, UploadId: id, MultipartUpload: &types.CompletedMultipartUpload{Parts: parts},
	})
	return err
}

// earlierAttempt returns an unfinished upload with its parts' ETags, or nil if there is none that can be seen.
func (u *upload) earlierAttempt() (id *string, etags map[int32]*string) {
	open, err := u.client.ListMultipartUploads(u, &s3.ListMultipartUploadsInput{Bucket: &u.bucket, Prefix: &u.key})
	if err != nil {
		return nil, nil
	}
	for _, attempt := range open.Uploads {
		if aws.ToString(attempt.Key) == u.key {
			id = attempt.UploadId
		}
	}
	etags = map[int32]*string{}
	for pages := s3.NewListPartsPaginator(u.client, &s3.ListPartsInput{Bucket: &u.bucket, Key: &u.key, UploadId: id}); id != nil && pages.HasMorePages(); u.moved() {
		page, err := pages.NextPage(u)
		if err != nil {
			return nil, nil
		}
		for _, part := range page.Parts {
			etags[aws.ToInt32(part.PartNumber)] = part.ETag
		}
	}
	return id, etags
}
