package hostagent

import (
	"io"

	"github.com/sirupsen/logrus"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

// LogTo sends Lima's log, which is process-wide, to ours.
func LogTo(log *zap.Logger) {
	logrus.SetOutput(io.Discard)
	logrus.StandardLogger().ReplaceHooks(logrus.LevelHooks{})
	logrus.AddHook(zapHook{log.Named("lima")})
}

type zapHook struct{ log *zap.Logger }

func (zapHook) Levels() []logrus.Level { return logrus.AllLevels }

func (h zapHook) Fire(entry *logrus.Entry) error {
	level, err := zapcore.ParseLevel(entry.Level.String())
	if err != nil {
		level = zapcore.DebugLevel
	}
	fields := make([]zap.Field, 0, len(entry.Data))
	for name, value := range entry.Data {
		fields = append(fields, zap.Any(name, value))
	}
	// logrus does its own exiting and panicking.
	h.log.Log(min(level, zapcore.ErrorLevel), entry.Message, fields...)
	return nil
}
