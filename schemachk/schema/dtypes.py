"""torch's dtypes, by the numbers that schemas and saved models use for them."""

# One entry for each value of c10::ScalarType, in order: its C++ name, and then its names in Python and in schemas.
_TABLE = """
    Byte:uint8 Char:int8 Short:int16,short Int:int32,int Long:int64,long Half:float16,half Float:float32,float
    Double:float64,double ComplexHalf:complex32,chalf ComplexFloat:complex64,cfloat ComplexDouble:complex128,cdouble
    Bool:bool QInt8:qint8 QUInt8:quint8 QInt32:qint32 BFloat16:bfloat16 QUInt4x2:quint4x2 QUInt2x4:quint2x4
    Bits1x8:bits1x8 Bits2x4:bits2x4 Bits4x2:bits4x2 Bits8:bits8 Bits16:bits16 Float8_e5m2:float8_e5m2
    Float8_e4m3fn:float8_e4m3fn Float8_e5m2fnuz:float8_e5m2fnuz Float8_e4m3fnuz:float8_e4m3fnuz UInt16:uint16
    UInt32:uint32 UInt64:uint64 UInt1:uint1,bit UInt2:uint2 UInt3:uint3 UInt4:uint4 UInt5:uint5 UInt6:uint6 UInt7:uint7
    Int1:int1 Int2:int2 Int3:int3 Int4:int4 Int5:int5 Int6:int6 Int7:int7 Float8_e8m0fnu:float8_e8m0fnu
    Float4_e2m1fn_x2:float4_e2m1fn_x2
"""
_ENTRIES = [entry.split(":") for entry in _TABLE.split()]

# The C++ name of each dtype, indexed by its number. ExecuTorch's kernel YAML uses these names.
CPP_DTYPE_NAMES = tuple(cpp_name for cpp_name, _ in _ENTRIES)
# The number of each dtype, by each of its Python names.
DTYPE_NUMBERS = {name: number for number, (_, names) in enumerate(_ENTRIES) for name in names.split(",")}
