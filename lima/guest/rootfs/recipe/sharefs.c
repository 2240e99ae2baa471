/*
 * sharefs shows a 9p share of the host at a mount point.
 * Usage: sharefs [FUSE OPTIONS] TAG MOUNTPOINT
 *
 * It adds two things that 9p lacks:
 *
 * Owners. On the host every file is the user's, and chown fails. Here a file belongs to
 * whoever looks at it, and chown succeeds and is remembered while the guest runs. QEMU's own
 * "mapped" models would do that too, but they break symbolic links and hide modes from the host.
 *
 * Events. The kernel tells watchers only of what is done through this mount. So file-events.pl
 * repeats each change of the host's here, in a group whose changes go no further.
 *
 * The kernel checks no permission here. The host checks each access as the user's.
 *
 * QEMU saves no guest that has 9p mounted. So SIGUSR1 lets go of the share, and SIGUSR2 takes it again.
 */
#define _GNU_SOURCE
#define FUSE_USE_VERSION 31
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fuse3/fuse.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* The groups of file-events.pl. For the second, a file that has gone is still there to be removed. */
static const gid_t REPEATS_SAVE = 2000000001, REPEATS_REMOVAL = 2000000002;

static int only_repeats(void)
{
	gid_t group = fuse_get_context()->gid;
	return group == REPEATS_SAVE || group == REPEATS_REMOVAL;
}

static const char *below(const char *path) { return path[1] ? path + 1 : "."; }

static int result(long status) { return status < 0 ? -errno : status; }

/* A file that is pushed out of this table belongs to whoever looks again, which locks nobody out. */
enum { OWNER_SLOTS = 1 << 18 };
static struct owner {
	ino_t inode;
	uid_t user;
	gid_t group;
} owners[OWNER_SLOTS];
static pthread_mutex_t owners_lock = PTHREAD_MUTEX_INITIALIZER;

static struct owner *slot_of(ino_t inode) { return &owners[inode % OWNER_SLOTS]; }

static void show_owner(struct stat *info)
{
	pthread_mutex_lock(&owners_lock);
	struct owner known = *slot_of(info->st_ino);
	pthread_mutex_unlock(&owners_lock);
	info->st_uid = known.inode == info->st_ino ? known.user : fuse_get_context()->uid;
	info->st_gid = known.inode == info->st_ino ? known.group : fuse_get_context()->gid;
}

/* The host uses the numbers of removed files again. */
static int created(int status, const char *path)
{
	struct stat info;
	if (status < 0)
		return -errno;
	if (lstat(below(path), &info) == 0) {
		pthread_mutex_lock(&owners_lock);
		if (slot_of(info.st_ino)->inode == info.st_ino)
			slot_of(info.st_ino)->inode = 0;
		pthread_mutex_unlock(&owners_lock);
	}
	return 0;
}

static int share_getattr(const char *path, struct stat *info, struct fuse_file_info *file)
{
	int status = result(file ? fstat(file->fh, info) : lstat(below(path), info));
	if (status == -ENOENT && fuse_get_context()->gid == REPEATS_REMOVAL) {
		*info = (struct stat){.st_mode = S_IFREG, .st_nlink = 1};
		return 0;
	}
	show_owner(info);
	return status;
}

static int share_chown(const char *path, uid_t user, gid_t group, struct fuse_file_info *file)
{
	struct stat info;
	int status = share_getattr(path, &info, file);
	if (status == 0) {
		pthread_mutex_lock(&owners_lock);
		struct owner *slot = slot_of(info.st_ino);
		slot->inode = info.st_ino;
		slot->user = user == (uid_t)-1 ? info.st_uid : user;
		slot->group = group == (gid_t)-1 ? info.st_gid : group;
		pthread_mutex_unlock(&owners_lock);
	}
	return status;
}

static int share_access(const char *path, int mode) { return result(access(below(path), mode)); }

static int share_readlink(const char *path, char *target, size_t size)
{
	ssize_t length = readlink(below(path), target, size - 1);
	if (length < 0)
		return -errno;
	target[length] = 0;
	return 0;
}

static int share_mknod(const char *path, mode_t mode, dev_t device)
{
	if (S_ISCHR(mode) || S_ISBLK(mode))
		return -EPERM;
	return created(mknod(below(path), mode, device), path);
}

static int share_mkdir(const char *path, mode_t mode) { return created(mkdir(below(path), mode), path); }

static int share_symlink(const char *target, const char *path) { return created(symlink(target, below(path)), path); }

static int share_link(const char *from, const char *to) { return result(link(below(from), below(to))); }

static int share_unlink(const char *path) { return only_repeats() ? 0 : result(unlink(below(path))); }

static int share_rmdir(const char *path) { return result(rmdir(below(path))); }

static int share_rename(const char *from, const char *to, unsigned flags)
{
	/* libfuse renames an open file that is removed, and 9p knows no flags. */
	if (only_repeats() || flags)
		return -EINVAL;
	return result(rename(below(from), below(to)));
}

static int share_chmod(const char *path, mode_t mode, struct fuse_file_info *file) { return result(chmod(below(path), mode)); }

static int share_truncate(const char *path, off_t size, struct fuse_file_info *file)
{
	return result(file ? ftruncate(file->fh, size) : truncate(below(path), size));
}

static int share_utimens(const char *path, const struct timespec times[2], struct fuse_file_info *file)
{
	return only_repeats() ? 0 : result(utimensat(AT_FDCWD, below(path), times, AT_SYMLINK_NOFOLLOW));
}

static int opened(int fd, struct fuse_file_info *file)
{
	file->fh = fd;
	return fd < 0 ? -errno : 0;
}

/* libfuse's buffers are not aligned for O_DIRECT, and 9p caches nothing anyway. */
static int share_open(const char *path, struct fuse_file_info *file)
{
	return opened(open(below(path), only_repeats() ? O_RDONLY : file->flags & ~O_DIRECT), file);
}

static int share_create(const char *path, mode_t mode, struct fuse_file_info *file)
{
	int fd = open(below(path), file->flags & ~O_DIRECT, mode);
	file->fh = fd;
	return created(fd, path);
}

static int share_read(const char *path, char *data, size_t size, off_t offset, struct fuse_file_info *file)
{
	/* A short answer would mean the end of the file. */
	size_t done = 0;
	for (ssize_t n; done < size && (n = pread(file->fh, data + done, size - done, offset + done)) != 0; done += n)
		if (n < 0)
			return -errno;
	return done;
}

static int share_write(const char *path, const char *data, size_t size, off_t offset, struct fuse_file_info *file)
{
	return result(pwrite(file->fh, data, size, offset));
}

static int share_fsync(const char *path, int data_only, struct fuse_file_info *file)
{
	return result(data_only ? fdatasync(file->fh) : fsync(file->fh));
}

static int share_release(const char *path, struct fuse_file_info *file) { return result(close(file->fh)); }

static int share_opendir(const char *path, struct fuse_file_info *file) { return opened(open(below(path), O_RDONLY | O_DIRECTORY), file); }

/* Given no offsets, libfuse keeps the whole listing until the folder is closed or rewound. */
static int share_readdir(const char *path, void *list, fuse_fill_dir_t add, off_t offset, struct fuse_file_info *file, enum fuse_readdir_flags flags)
{
	uint64_t entries[4096];
	ssize_t size = lseek(file->fh, 0, SEEK_SET);
	while (size >= 0 && (size = getdents64(file->fh, entries, sizeof entries)) > 0) {
		for (ssize_t at = 0; at < size;) {
			struct dirent64 *entry = (struct dirent64 *)((char *)entries + at);
			struct stat info = {.st_ino = entry->d_ino, .st_mode = DTTOIF(entry->d_type)};
			if (add(list, entry->d_name, &info, 0, 0))
				return -ENOMEM;
			at += entry->d_reclen;
		}
	}
	return result(size);
}

static int share_statfs(const char *path, struct statvfs *info) { return result(statvfs(".", info)); }

static void *share_init(struct fuse_conn_info *connection, struct fuse_config *config)
{
	config->use_ino = 1;
	/* Attributes differ with who looks, and the host changes them unannounced. */
	config->attr_timeout = 0;
	/* These would ask for them at each read and each listing. Opening a file drops its cached pages. */
	connection->want &= ~(FUSE_CAP_AUTO_INVAL_DATA | FUSE_CAP_READDIRPLUS | FUSE_CAP_READDIRPLUS_AUTO);
	return NULL;
}

static const struct fuse_operations operations = {
	.init = share_init, .statfs = share_statfs,
	.getattr = share_getattr, .access = share_access, .readlink = share_readlink,
	.chown = share_chown, .chmod = share_chmod, .truncate = share_truncate, .utimens = share_utimens,
	.mknod = share_mknod, .mkdir = share_mkdir, .symlink = share_symlink, .link = share_link,
	.unlink = share_unlink, .rmdir = share_rmdir, .rename = share_rename,
	.open = share_open, .create = share_create, .read = share_read, .write = share_write,
	.fsync = share_fsync, .release = share_release,
	.opendir = share_opendir, .readdir = share_readdir, .fsyncdir = share_fsync, .releasedir = share_release,
};

static const char *tag;
static char porch[64];

/* The 9p mount lives on as the working folder, where nobody else meets it. */
static int attach(void)
{
	mkdir(porch, 0700);
	return mount(tag, porch, "9p", 0, "trans=virtio,version=9p2000.L,access=any,cache=none,msize=512000,noxattr") || chdir(porch) ||
	       umount2(porch, MNT_DETACH);
}

/* In a folder that has been removed, nothing can be written in the share's place. */
static int let_go(void) { return chdir(porch) || rmdir(porch); }

/* power.pl sees for itself whether this has worked. */
static void follow(int received)
{
	int saved = errno;
	if (received == SIGUSR1)
		let_go();
	else
		attach();
	errno = saved;
}

/* This is fuse_main, less its change of the working folder. */
int main(int count, char **words)
{
	tag = words[count - 2];
	snprintf(porch, sizeof porch, "/run/rd/%s", tag);
	if (attach() != 0) {
		perror(words[count - 1]);
		return 1;
	}
	signal(SIGUSR1, follow);
	signal(SIGUSR2, follow);

	struct fuse_args options = FUSE_ARGS_INIT(count - 2, words);
	struct fuse *share = fuse_new(&options, &operations, sizeof operations, NULL);
	if (!share || fuse_mount(share, words[count - 1]) != 0)
		return 1;
	umask(0);
	return fuse_loop_mt(share, 0) != 0;
}
