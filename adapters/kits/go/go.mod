module psbt-farm/kit

go 1.22
