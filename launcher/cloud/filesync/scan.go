package filesync

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"iter"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/policy/workspace"
)

// A file that changed this shortly before a scan could change again and keep its timestamp, so it is not cached.
const (
	racyPeriod       = 50 * time.Millisecond
	coarseRacyPeriod = 2 * time.Second // for a file system that stores whole seconds
)

// minStaleEntries is the number of cache misses above which rewriting the cache is cheaper than hashing again.
const (
	minStaleEntries = 64
	minStaleBytes   = 1 << 20
)

type cacheEntry struct {
	Status  workspace.Status
	Version version
}

// scanRequest selects the files of a snapshot.
type scanRequest struct {
	listing listing
	// includes are scanned even if they are ignored.
	includes []string
	// earlierPaths are scanned too, so that a file that has become ignored does not count as deleted.
	earlierPaths iter.Seq[string]
	// isVisible may be nil.
	isVisible func(name string) bool
	cacheFile string
}

type scannedFile struct {
	cacheEntry
	name               string
	isListed, isCached bool
}

// selectFiles returns each path of the request once.
func (t *tree) selectFiles(request scanRequest) ([]scannedFile, error) {
	listed := request.listing.Paths
	for _, include := range request.includes {
		names, err := t.listFiles(include)
		if err != nil {
			return nil, err
		}
		listed = append(listed, names...)
	}
	files := make([]scannedFile, 0, len(listed))
	isSeen := make(map[string]bool, len(listed))
	addFiles := func(names iter.Seq[string], isListed bool) {
		for name := range names {
			if !isSeen[name] && checkPath(name) == nil && (request.isVisible == nil || request.isVisible(name)) {
				files = append(files, scannedFile{name: name, isListed: isListed})
			}
			isSeen[name] = true
		}
	}
	addFiles(slices.Values(listed), true)
	addFiles(request.earlierPaths, false)
	return files, nil
}

func (t *tree) scanFiles(request scanRequest) (*snapshot, error) {
	startTime := time.Now()
	files, err := t.selectFiles(request)
	if err != nil {
		return nil, err
	}
	cache, _ := loadRecord[map[string]cacheEntry](request.cacheFile) // a damaged cache is rebuilt
	var workers sync.WaitGroup
	for chunk := range slices.Chunk(files, len(files)/runtime.GOMAXPROCS(0)+1) {
		workers.Go(func() {
			for index := range chunk {
				t.scanFile(&chunk[index], cache[chunk[index].name])
			}
		})
	}
	workers.Wait()
	result := &snapshot{
		Files:        make(manifest, len(files)),
		Unlisted:     map[string]bool{},
		Repositories: request.listing.Repositories,
	}
	for _, file := range files {
		result.Files.setVersion(file.name, file.Version)
		if file.Version.exists() && (!file.isListed || file.Version.Kind == kindUnknown) {
			result.Unlisted[file.name] = true
		}
	}
	updateCache(request.cacheFile, files, startTime)
	return result, nil
}

// scanFile gives an unreadable file kindUnknown, so that it neither counts as deleted nor is replaced.
func (t *tree) scanFile(file *scannedFile, cached cacheEntry) {
	status, err := t.readStatus(file.name)
	file.isCached = err == nil && status == cached.Status
	if file.isCached {
		file.cacheEntry = cached
		return
	}
	if err == nil {
		file.Version, err = t.hashFile(file.name, getKind(status))
	}
	if err != nil {
		file.Version = version{Kind: kindUnknown}
	} else if file.Version.exists() {
		file.Status = status
	}
}

func updateCache(cacheFile string, files []scannedFile, scanTime time.Time) {
	var missCount, missBytes int64
	for _, file := range files {
		if !file.isCached {
			missCount++
			missBytes += file.Status.Size
		}
	}
	if missCount < minStaleEntries && missBytes < minStaleBytes {
		return
	}
	cache := make(map[string]cacheEntry, len(files))
	for _, file := range files {
		changeTime := time.Unix(0, file.Status.ChangeTime)
		period := racyPeriod
		if changeTime.Nanosecond() == 0 {
			period = coarseRacyPeriod
		}
		if file.Status.Exists() && scanTime.Sub(changeTime) > period {
			cache[file.name] = file.cacheEntry
		}
	}
	_ = saveRecord(cacheFile, cache) // a pull must work when the volume is full
}

// filesPerBucket trades the size of the digests against that of a bucket that differs.
const filesPerBucket = 64

// bucketDigest summarizes the listed files whose paths hash to one bucket. Two sides exchange only the buckets whose
// digests differ.
type bucketDigest [2]uint64

func getBucketIndex(name string, bucketCount int) int {
	return int(crc32.ChecksumIEEE([]byte(name)) % uint32(bucketCount))
}

func (s *snapshot) computeBucketDigests(bucketCount int) []bucketDigest {
	digests := make([]bucketDigest, bucketCount)
	var record []byte
	for name, current := range s.Files {
		if s.Unlisted[name] {
			continue
		}
		record = append(append(append(record[:0], byte(current.Kind)), current.Digest[:]...), name...)
		sum := sha256.Sum256(record)
		digest := &digests[getBucketIndex(name, bucketCount)]
		digest[0] += binary.BigEndian.Uint64(sum[:])
		digest[1] += binary.BigEndian.Uint64(sum[8:])
	}
	return digests
}

// subtractBuckets returns s without the listed files of the buckets that match peerDigests, and which those are.
func (s *snapshot) subtractBuckets(peerDigests []bucketDigest) (rest snapshot, isEqual []bool) {
	for index, digest := range s.computeBucketDigests(len(peerDigests)) {
		isEqual = append(isEqual, digest == peerDigests[index])
	}
	rest = snapshot{Files: manifest{}, Unlisted: s.Unlisted, Repositories: s.Repositories}
	for name, current := range s.Files {
		if s.Unlisted[name] || !isEqual[getBucketIndex(name, len(isEqual))] {
			rest.Files[name] = current
		}
	}
	return rest, isEqual
}

// restoreBuckets reverses subtractBuckets with the files of peer.
func (s *snapshot) restoreBuckets(peer *snapshot, isEqual []bool) {
	files := make(manifest, len(peer.Files))
	for name, current := range peer.Files {
		if !peer.Unlisted[name] && isEqual[getBucketIndex(name, len(isEqual))] {
			files[name] = current
		}
	}
	for name, current := range s.Files {
		files.setVersion(name, current)
	}
	s.Files = files
}
