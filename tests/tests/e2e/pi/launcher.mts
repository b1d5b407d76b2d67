// Pi's RpcClient starts `node SCRIPT ARGUMENTS`. This script becomes pihost, so signals and pipes reach it directly.
const binary: string = process.env.PIHOST ?? "pihost";
process.execve?.(binary, [binary, ...process.argv.slice(2)]);
